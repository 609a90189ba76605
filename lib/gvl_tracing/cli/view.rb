# frozen_string_literal: true

module GvlTracing
  module CLI
    # Opens a trace in Perfetto's web UI, which fetches it from a server that lives just long enough.
    class View < Command
      DEFAULT_UI = "https://ui.perfetto.dev"
      DEFAULT_PORT = 9001 # The only one that the UI's content security policy lets it fetch from.
      DEFAULT_TIMEOUT = 300

      describe "view", position: 30, summary: "Open a trace in Perfetto's web UI",
        usage: "view TRACE [options]   (- is standard input)", example: "gvl-tracing view out.json"

      private

      def define_options(parser)
        @ui, @port, @timeout, @opens_browser = DEFAULT_UI, DEFAULT_PORT, DEFAULT_TIMEOUT, true
        parser.on("--ui URL", "A self-hosted UI (default: #{DEFAULT_UI})") { |url| @ui = url }
        parser.on("--port PORT", "Serve here; 0 picks one (default: #{DEFAULT_PORT})") { |text| @port = port(text) }
        parser.on("--timeout TIME", "Give up after this (default: #{DEFAULT_TIMEOUT}s)") do |text|
          @timeout = Values.seconds(text)
        end
        parser.on("--no-browser", "Only print the address") { @opens_browser = false }
      end

      def port(text)
        (text.match?(/\A\d+\z/) && text.to_i <= 65_535) ? text.to_i : Values.refuse(text, "a port from 0 to 65535")
      end

      def perform(paths)
        paths.one? or raise UsageError, "name one trace; to see several together, join them with `gvl-tracing merge`"

        %w[server trace].each { |part| require_relative "viewer/#{part}" }
        ui = web_address(@ui) or raise UsageError, "--ui #{@ui} is not an http or https address"
        Viewer::Trace.open(paths.fetch(0)) do |file, name|
          Viewer::Server.open(file, name:, origin: ui.origin, port: @port) do |server|
            show_address("#{ui}#!/?url=#{server.url}") # What follows the # never reaches the UI's own server.
            server.serve_once(@timeout) or
              raise Error, "the UI did not fetch the trace within #{format("%g", @timeout)} s"
          end
        end
      end

      def web_address(url)
        require "uri"
        uri = URI.parse(url)
        uri.normalize.tap { |normal| normal.fragment = nil } if uri.is_a?(URI::HTTP) && !uri.host.to_s.empty?
      rescue URI::InvalidURIError
        nil
      end

      # The address is printed in any case, since a browser that started may still not show up.
      def show_address(address)
        opened = @opens_browser && open_browser(address)
        Warnings.say(opened ? "opening this address in your browser:" : "open this address in a browser:")
        puts address
        $stdout.flush
      end

      # Starts the user's browser, without a shell. Returns whether one was started.
      def open_browser(address)
        require "shellwords"
        browser_commands.any? do |program, *arguments|
          arguments << "%s" if arguments.none? { |argument| argument.include?("%s") }
          start_detached(program.to_s, arguments.map { |argument| argument.gsub("%s") { address } })
        end
      end

      # By convention BROWSER is a list with colons, where %s stands for the address.
      def browser_commands
        chosen = ENV.fetch("BROWSER", "").split(":").map { |command| split_command(command) }.reject(&:empty?)
        return chosen if chosen.any?
        return [["open"]] if RUBY_PLATFORM.include?("darwin")
        return [["wslview"], ["xdg-open"]] if ENV["WSL_DISTRO_NAME"]

        # Without a desktop, xdg-open would start a text browser, which cannot run the UI.
        (ENV["DISPLAY"] || ENV["WAYLAND_DISPLAY"]) ? [["xdg-open"]] : []
      end

      def split_command(command)
        File.file?(command) ? [command] : command.shellsplit
      rescue ArgumentError
        [] # Its quotes do not match.
      end

      # In a group of its own, so that Ctrl-C here does not close the user's windows.
      def start_detached(program, arguments)
        Process.detach(spawn(program, *arguments, in: File::NULL, out: File::NULL, err: File::NULL, pgroup: true))
        true
      rescue SystemCallError
        false
      end
    end
  end
end
