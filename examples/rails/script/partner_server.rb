# frozen_string_literal: true

require "socket"

# The slow service behind app/models/partner.rb, on a free port of the loopback interface.
module PartnerServer
  DELAY = 0.5
  REPLY = "HTTP/1.1 200 OK\r\ncontent-length: 3\r\nconnection: close\r\n\r\n1.1"

  class << self
    # Yields the port.
    def run
      TCPServer.open("127.0.0.1", 0) do |server|
        acceptor = Thread.new { loop { Thread.new(server.accept) { |socket| answer(socket) } } }
        yield server.addr[1]
      ensure
        acceptor&.kill&.join
      end
    end

    private

    def answer(socket)
      socket.gets("\r\n\r\n")
      sleep DELAY
      socket.write(REPLY)
    ensure
      socket.close
    end
  end
end
