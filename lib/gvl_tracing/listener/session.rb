# frozen_string_literal: true

module GvlTracing
  class Listener
    # One client, on a thread of its own. That only reads the request and waits: native code sends the traces.
    # docs/attaching.md specifies the protocol.
    #
    # Waits use IO.select. A forked child could not close an IO that a thread of its parent was waiting for otherwise.
    class Session
      REQUEST = /\Agvl-tracing 1 (?:(attach|top) ([1-9]\d{0,7})|dump)\n\z/
      REQUEST_BYTES = 128
      REQUEST_SECONDS = 2
      # How long `stop`, or the process's exit, waits for a client to take the end of its trace.
      FAREWELL_SECONDS = 0.25
      NO_SIGPIPE = Socket.const_defined?(:MSG_NOSIGNAL) ? Socket::MSG_NOSIGNAL : 0

      # It is in `sessions` for as long as its socket is open.
      def initialize(socket, sessions)
        @socket = socket
        @sessions = sessions << self
        @thread = nil
        @accepted = false
      end

      def begin(uid:, room:)
        raise Error, "it serves only its own user (uid #{uid})" unless @socket.getpeereid.first == uid
        raise Error, "it is serving too many clients" unless room

        @thread = ServiceThread.launch("gvl-tracing client") { serve }
      rescue Error, SystemCallError, ThreadError => error
        refuse(error.message)
        close
      end

      def finish
        @thread&.finish
        close
      end

      # In a forked child, where the connection is still the parent's.
      def abandon = ignoring_failure { @socket.close }

      private

      def serve
        match = REQUEST.match(read_request) or raise Error, "it does not know this request; use the same version of the gem"
        match[1] ? stream(match[2].to_i, repeats: match[1] == "top") : dump
      rescue => error
        refuse(error.message)
      ensure
        close
      end

      def read_request
        deadline = Monotonic.seconds + REQUEST_SECONDS
        request = "".b
        until request.include?("\n") || request.size >= REQUEST_BYTES
          raise Error, "no request came" unless readable?([deadline - Monotonic.seconds, 0].max)

          request << @socket.read_nonblock(REQUEST_BYTES - request.size)
        end
        request
      end

      def readable?(seconds) = IO.select([@socket], nil, nil, seconds) # standard:disable Lint/IncompatibleIoSelectWithFiberScheduler

      def stream(milliseconds, repeats:)
        sink = nil #: Native::TraceStream?
        options = Metadata.heading.merge(length: milliseconds * 1_000_000, repeats:)
        Thread.handle_interrupt(Object => :never) do
          Recorder.attach(Recorder::Settings.new) { sink = Native::TraceStream.open(@socket.fileno, options) }
          @accepted = true
        end
        readable?(nil) # One end or the other has shut down.
        sleep 0.05 until sink&.done?
      ensure
        Thread.handle_interrupt(Object => :never) { dismiss(sink) } if sink
      end

      def dismiss(sink)
        sink.checkpoint
        deadline = Monotonic.seconds + FAREWELL_SECONDS
        sleep 0.005 until sink.done? || Monotonic.seconds > deadline
        sink.detach
      end

      def dump
        flight = FlightRecorder.active.last
        raise Error, "it has no flight recorder; call GvlTracing.flight_recorder, or set GVL_TRACING_FLIGHT_RECORDER" unless flight

        @accepted = true
        say "ok"
        flight.dump_to_descriptor(@socket.fileno)
      end

      def refuse(reason)
        ignoring_failure { say "error #{reason.b.tr("\n", " ")}" } unless @accepted
      end

      # A new socket always has room for one line.
      def say(line) = @socket.send("#{line}\n", NO_SIGPIPE)

      # The shutdown also frees a native thread that is still writing to a duplicate.
      def close
        ignoring_failure { @socket.shutdown }
        abandon
        @sessions.delete(self)
      end

      def ignoring_failure
        yield
      rescue IOError, SystemCallError
        nil
      end
    end
  end
end
