# frozen_string_literal: true

require "socket"

# Stands in for a collector, on loopback. It gives its replies in turn, and repeats the last.
class OTLPServer
  Request = Struct.new(:line, :headers, :body, :at)

  # A reply is the text to send, or a Proc that is given the socket. `tls` is an OpenSSL::SSL::SSLContext.
  def self.open(*replies, tls: nil)
    server = new(replies.empty? ? [reply(200)] : replies, tls)
    yield server
  ensure
    server&.close
  end

  def self.reply(status, body = "", type: "application/x-protobuf", **headers)
    fields = {"Content-Type" => type, "Content-Length" => body.bytesize, "Connection" => "close", **headers}
    "HTTP/1.1 #{status} Reason\r\n#{fields.map { |name, value| "#{name}: #{value}\r\n" }.join}\r\n".b + body.b
  end

  attr_reader :requests

  def initialize(replies, tls)
    @requests = []
    @tls = tls
    @listener = TCPServer.new("127.0.0.1", 0)
    @thread = Thread.new { loop { serve(@listener.accept, replies[requests.size] || replies.last) } }
  end

  def url = "#{@tls ? "https" : "http"}://127.0.0.1:#{@listener.addr[1]}"

  def close
    @thread.kill.join
    @listener.close
  end

  private

  def serve(socket, reply)
    socket = OpenSSL::SSL::SSLSocket.new(socket, @tls).tap { |secure| secure.sync_close = true }.accept if @tls
    line, *fields = (socket.gets("\r\n\r\n") or return).split("\r\n")
    headers = fields.to_h { |field| field.split(": ", 2) }.transform_keys(&:downcase)
    requests << Request.new(line, headers, socket.read(headers["content-length"].to_i), Process.clock_gettime(Process::CLOCK_MONOTONIC))
    reply.respond_to?(:call) ? reply.call(socket) : socket.write(reply)
  rescue SystemCallError, *(OpenSSL::SSL::SSLError if @tls)
    nil # The client has given up, which some tests want.
  ensure
    socket.close
  end
end
