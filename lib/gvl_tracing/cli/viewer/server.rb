# frozen_string_literal: true

require "socket"
require_relative "peer"

module GvlTracing
  # The parts of `gvl-tracing view`.
  module Viewer
    # Serves one file once: on loopback, at an address that cannot be guessed, to pages of one origin, and to this user.
    class Server
      HOST = "127.0.0.1"
      MAX_HEAD_BYTES = 16 * 1024
      MAX_CONNECTIONS = 32
      QUIET_SECONDS = 30 # A connection that neither sends nor takes anything for so long is dropped.

      def self.open(file, name:, origin:, port:)
        listener = listen(port)
        yield new(listener, file, name, origin)
      ensure
        listener&.close
      end

      def self.listen(port)
        TCPServer.new(HOST, port)
      rescue Errno::EADDRINUSE
        raise Error, "port #{port} is in use, perhaps by another `view` or by Perfetto's trace processor; " \
          "end that program"
      end
      private_class_method :listen

      def initialize(listener, file, name, origin)
        @listener = listener
        @file = file
        @size = file.size
        @origin = origin
        @path = "/#{Random.urandom(16).unpack1("H*")}/#{name.b.gsub(/[^\w.-]/n, "_")}"
        @delivered = Queue.new
        @connections = []
      end

      def url = "http://#{HOST}:#{@listener.addr[1]}#{@path}"

      # Returns whether the file was fetched whole in time.
      def serve_once(seconds)
        acceptor = Thread.new { loop { accept } }
        acceptor.abort_on_exception = true
        acceptor.report_on_exception = false
        @delivered.pop(timeout: seconds.to_f) || false
      ensure
        acceptor&.kill&.join
        @connections.each(&:kill)
      end

      private

      # Each connection has a thread, because browsers open some in advance and leave them idle.
      def accept
        socket = @listener.accept
        @connections.select!(&:alive?)
        (@connections.size < MAX_CONNECTIONS) ? @connections << Thread.new { converse(socket) } : socket.close
      rescue Errno::ECONNABORTED
        nil
      end

      def converse(socket)
        socket.timeout = QUIET_SECONDS
        head = socket.gets("\r\n\r\n", MAX_HEAD_BYTES)
        delivered = head && answer(socket, head.b)
      rescue IOError, SystemCallError
        nil # The browser went away, and may come again.
      ensure
        socket.close
        @delivered << true if delivered
      end

      # Returns whether it sent the file. The UI also probes the port for a trace processor, and must get a 404.
      def answer(socket, head)
        verb, path = head.split(" ", 3)
        return reply(socket, "404 Not Found") unless path == @path
        return reply(socket, "403 Forbidden") unless head[/^Origin:[ \t]*(\S*)/i, 1] == @origin
        return refuse_stranger(socket) unless Peer.trusted?(socket)

        case verb
        when "GET" then send_file(socket)
        when "OPTIONS" then reply(socket, "200 OK", allowed.merge("Access-Control-Allow-Private-Network" => "true"))
        else reply(socket, "405 Method Not Allowed", {"Allow" => "GET, OPTIONS"})
        end
      end

      def refuse_stranger(socket)
        Warnings.say "refused a request for the trace, since it is not known to come from your user"
        reply(socket, "403 Forbidden")
      end

      def allowed = {"Access-Control-Allow-Origin" => @origin}

      def send_file(socket)
        reply(socket, "200 OK", allowed.merge("Content-Type" => "application/octet-stream", "Content-Length" => @size))
        IO.copy_stream(@file, socket, @size, 0) == @size
      end

      def reply(socket, status, headers = {})
        headers = {"Content-Length" => 0, "Cache-Control" => "no-store", "Connection" => "close"}.merge(headers)
        socket.write("HTTP/1.1 #{status}\r\n#{headers.map { |name, value| "#{name}: #{value}\r\n" }.join}\r\n")
        false
      end
    end
  end
end
