# frozen_string_literal: true

module GvlTracing
  class Metrics
    # One HTTP request to the metrics' port, and its answer. They are served in turn, so each has a deadline.
    #
    # The socket is tried before it is waited for, since any wait gives up the GVL, and a busy process is slow to return it.
    class Scrape
      SECONDS_TO_ASK = 1
      SECONDS_IN_ALL = 5
      LONGEST_HEAD = 16 * 1024
      PLAIN = "text/plain"

      def initialize(socket, registry)
        @socket = socket
        @registry = registry
        @began = Clock.seconds
      end

      def answer
        head = read_head or return
        status, type, body = response_to(head)
        fields = "Content-Type: #{type}\r\nContent-Length: #{body.bytesize}\r\nConnection: close"
        write("HTTP/1.1 #{status}\r\n#{fields}\r\n\r\n#{body unless head.start_with?("HEAD ")}")
      rescue Own[SystemCallError]
        nil # The client has gone.
      end

      private

      def response_to(head)
        return ["431 Request Header Fields Too Large", PLAIN, "The request is too long.\n"] if head.bytesize > LONGEST_HEAD
        return ["404 Not Found", PLAIN, "The metrics are at GET /metrics.\n"] unless head.match?(%r{\A(GET|HEAD) /metrics[ ?]})

        format = ::Prometheus::Client::Formats::Text
        text = Guard.protect("reading the metrics") { format.marshal(@registry) }
        text ? ["200 OK", format::CONTENT_TYPE, text] : ["500 Internal Server Error", PLAIN, "The totals cannot be read.\n"]
      end

      # Nil if the client leaves, or is too slow.
      def read_head
        head = "".b
        until head.match?(/\n\r?\n/) || head.bytesize > LONGEST_HEAD
          chunk = @socket.recv_nonblock(LONGEST_HEAD, exception: false)
          next if chunk == :wait_readable && @socket.wait_readable(left_of(SECONDS_TO_ASK))
          return unless chunk.is_a?(String) && !chunk.empty?

          head << chunk
        end
        head
      end

      def write(text)
        until text.empty?
          written = @socket.write_nonblock(text, exception: false)
          return unless written.is_a?(Integer) || @socket.wait_writable(left_of(SECONDS_IN_ALL))

          text = text.byteslice(written..).to_s if written.is_a?(Integer)
        end
      end

      def left_of(seconds) = [@began + seconds - Clock.seconds, 0.0].max
    end
  end
end
