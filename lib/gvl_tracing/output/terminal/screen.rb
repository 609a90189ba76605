# frozen_string_literal: true

require "io/console"
require_relative "../../support/terminal"

module GvlTracing
  module Terminal
    # Shows one page after another: on a terminal each in place of the last, and elsewhere one below the other.
    # However the block ends, and while Ctrl-Z has the command stopped, the terminal is as it was.
    class Screen
      # The alternate screen, no cursor, and no wrapping of long lines.
      ENTER = "\e[?1049h\e[?25l\e[?7l"
      LEAVE = "\e[?7h\e[?25h\e[?1049l"
      HOME = "\e[H"
      CLEAR_LINE = "\e[2K"
      CLEAR_BELOW = "\e[J"

      # The key q raises Interrupt in the block, as Ctrl-C does.
      def self.use
        screen = new
        screen.redraws? ? screen.take_over { yield screen } : yield(screen)
      end

      def initialize
        @page = ""
        @mode = nil
      end

      def redraws? = $stdout.tty? && ENV["TERM"] != "dumb"

      def draw(page)
        @page = page
        emit(redraws? ? overwriting(page.lines(chomp: true)) : "#{page}\n")
      end

      def take_over
        handlers = {
          "TSTP" => Signal.trap("TSTP") { suspend },
          "WINCH" => Signal.trap("WINCH") { draw(@page) },
          "QUIT" => Signal.trap("QUIT") { raise Interrupt }
        }
        enter
        keys = watch_keys(Thread.current) if @mode
        yield
      ensure
        keys&.kill&.join
        handlers&.each { |signal, handler| Signal.trap(signal, handler) }
        leave
      end

      private

      # A line break in the last row would scroll.
      def overwriting(lines)
        rows = $stdout.winsize.first.nonzero? || lines.size + 1
        HOME + [*lines.map { |line| CLEAR_LINE + line }, CLEAR_BELOW].first(rows).join("\r\n")
      end

      # Unbuffered, since trap handlers draw too and cannot take the buffer's lock.
      def emit(text)
        $stdout.sync = true
        $stdout.write(text)
      end

      def enter
        @mode = ($stdin.console_mode if $stdin.tty?)
        $stdin.raw!(intr: true) if @mode
        emit(ENTER)
      end

      def leave
        mode = @mode
        $stdin.console_mode = mode if mode
        emit(LEAVE)
      rescue Errno::EIO
        nil # The terminal has hung up.
      end

      def suspend
        leave
        Process.kill(:STOP, Process.pid)
        enter
        draw(@page)
      end

      def watch_keys(viewer)
        Thread.new do
          nil until [nil, "q", "Q"].include?($stdin.getc)
          viewer.raise(Interrupt)
        rescue Errno::EIO
          viewer.raise(Interrupt)
        end
      end
    end
  end
end
