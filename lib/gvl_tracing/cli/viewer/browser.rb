# frozen_string_literal: true

require "shellwords"

module GvlTracing
  module Viewer
    # Starts the user's browser, without a shell.
    module Browser
      class << self
        # Returns whether one was started.
        def open(address)
          commands.any? do |program, *arguments|
            arguments << "%s" if arguments.none? { |argument| argument.include?("%s") }
            start(program.to_s, arguments.map { |argument| argument.gsub("%s") { address } })
          end
        end

        private

        # By convention BROWSER is a list with colons, where %s stands for the address.
        def commands
          chosen = ENV.fetch("BROWSER", "").split(":").map { |command| words(command) }.reject(&:empty?)
          return chosen if chosen.any?
          return [["open"]] if RUBY_PLATFORM.include?("darwin")
          return [["wslview"], ["xdg-open"]] if ENV["WSL_DISTRO_NAME"]

          # Without a desktop, xdg-open would start a text browser, which cannot run the UI.
          (ENV["DISPLAY"] || ENV["WAYLAND_DISPLAY"]) ? [["xdg-open"]] : []
        end

        def words(command)
          File.file?(command) ? [command] : command.shellsplit
        rescue ArgumentError
          [] # Its quotes do not match.
        end

        # In a group of its own, so that Ctrl-C here does not close the user's windows.
        def start(program, arguments)
          Process.detach(spawn(program, *arguments, in: File::NULL, out: File::NULL, err: File::NULL, pgroup: true))
          true
        rescue SystemCallError
          false
        end
      end
    end
  end
end
