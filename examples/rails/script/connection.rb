# frozen_string_literal: true

require "socket"
require "uri"

# A kept-alive HTTP connection that times its requests. Where the kernel says when a response arrived, as Linux does, that
# is the end, so a client that is slow to get a CPU adds nothing. Net::HTTP does not pass that moment on.
class Connection
  Timing = Data.define(:id, :ms)

  TIMEOUT = 60

  def self.open(url, **options)
    uri = URI(url)
    TCPSocket.open(uri.host, uri.port) { |socket| yield new(socket, **options) }
  end

  # With `stamp`, each request has an X-Request-Start, as if it had come through a proxy.
  def initialize(socket, stamp: true)
    @socket = socket
    @stamp = stamp
    socket.setsockopt(:SOCKET, :TIMESTAMP, true)
  end

  def get(path)
    began = Time.now
    stamp = "x-request-start: t=#{began.strftime("%s.%6N")}\r\n" if @stamp
    @socket.write("GET #{path} HTTP/1.1\r\nhost: localhost\r\n#{stamp}\r\n")
    response = "".b
    arrived = receive_into(response) until whole?(response)
    raise "GET #{path}: #{response.lines.first}" unless response.start_with?("HTTP/1.1 200")

    Timing.new(id: response[/^x-request-id: (\S+)/i, 1], ms: (arrived - began) * 1000)
  end

  private

  # Returns when the bytes arrived.
  def receive_into(response)
    raise "The server did not answer in #{TIMEOUT} s" unless @socket.wait_readable(TIMEOUT)

    bytes, _sender, _flags, control = @socket.recvmsg
    raise EOFError, "The server closed the connection" if bytes.to_s.empty?

    response << bytes
    control ? control.timestamp : Time.now
  end

  def whole?(response)
    head, body = response.split("\r\n\r\n", 2)
    return false unless body

    length = head[/^content-length: (\d+)/i, 1]
    length ? body.bytesize >= length.to_i : body.end_with?("0\r\n\r\n")
  end
end
