# frozen_string_literal: true

require_relative "socket_folder"

module GvlTracing
  # Lets `gvl-tracing attach`, `top` and `dump` reach this process. Ruby only makes the socket and removes it; the sink
  # (ext/gvl_tracing/sinks/listener.h) serves the clients. A process has at most one listener.
  class Listener < Recording
    BACKLOG = 16

    @current = nil
    @turn = Mutex.new

    class << self
      # What is in a shared /tmp is not up to the program, and so must not keep it from running.
      def start
        in_turn { @current = new.start unless @current&.active? }
        HANDLE
      rescue Own[Error, SystemCallError] => error
        Warnings.say "process #{Process.pid} is not listening: #{error.message}"
        HANDLE
      end

      def stop
        Recorder.check_ractor
        in_turn { @current&.stop }
      end

      private

      # A trap handler may try a Mutex but not wait for one, and the call that it has interrupted may hold this one.
      def in_turn
        return yield if @turn.owned?

        Interrupts.deferred do
          Lifecycle.detect_fork
          sleep 0.001 until @turn.try_lock
          yield
        ensure
          @turn.unlock if @turn.owned?
        end
      end
    end

    HANDLE = Handle.new(self, "listener")

    # The sink asks for stacks while it has a client to send them to.
    def initialize
      super(Recorder::Settings.new(stacks: false))
      @folder = SocketFolder.new
    end

    def can_pause? = true

    private

    def description = "listening"

    def open_sink
      @folder.prepare
      @folder.sweep
      server = Socket.new(:UNIX, :STREAM)
      server.bind(@folder.address_of(Process.pid))
      server.listen(BACKLOG)
      Native::Listener.open(server.fileno, Metadata.trace_header)
    ensure
      server&.close
    end

    def detached(sink, ending) = @folder.remove(Process.pid)
  end
end
