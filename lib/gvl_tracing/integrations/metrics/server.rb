# frozen_string_literal: true

require "socket"

require_relative "scrape"

module GvlTracing
  class Metrics
    # Serves a registry on a port of its own, so that it needs no web server, is not public, and answers while all of
    # the application's threads are busy.
    #
    # Every process of the cluster has a thread that waits for one file's lock, and the one that has it listens. The
    # kernel passes the lock on when that process ends in any way. A forked child closes its copies of the parent's
    # descriptors, so each is stored before any call that could let another thread fork.
    class Server
      PORTS = (1..65_535)
      RETRY_SECONDS = 0.5
      FAILURES_BEFORE_WARNING = 3 # A process that is ending may give up the lock before the port.

      def self.address(bind, port)
        Check.integer(:port, port, PORTS)
        Check.refuse(:bind, bind, "an IP address") unless bind.is_a?(String) && !bind.empty?
        Addrinfo.getaddrinfo(bind, port, nil, :STREAM, nil, Socket::AI_NUMERICHOST).fetch(0)
      rescue Own[SocketError]
        Check.refuse(:bind, bind, "an IP address")
      end

      def initialize(address, store, registry)
        @address, @store, @registry = address, store, registry
        @lock = @socket = @client = @thread = @forks = nil
        @failures = 0
      end

      def start
        Interrupts.deferred do
          Lifecycle.add(self)
          stand_by
        end
      end

      def stop
        Lifecycle.detect_fork
        Interrupts.deferred do
          Lifecycle.remove(self)
          @thread&.kill&.join
          close
        end
      end

      def before_exit(ending) = nil

      def resume
        return if @forks == Lifecycle.forks

        Guard.protect("serving the metrics") do
          close
          stand_by
        end
      end

      private

      def stand_by
        @forks = Lifecycle.forks
        @store.prepare
        lock = @lock = File.open(@store.path("server.lock"), File::RDWR | File::CREAT)
        listen if lock.flock(File::LOCK_EX | File::LOCK_NB) # So that the port is open when GvlTracing.metrics returns.
        @thread = OwnThread.launch("gvl-tracing metrics") do
          Thread.handle_interrupt(Object => :immediate) { Guard.protect("serving the metrics") { serve(lock) } }
        ensure
          close # So that another process takes over, even if this one is slow to end.
        end
      end

      def serve(lock)
        lock.flock(File::LOCK_EX)
        sleep RETRY_SECONDS until @socket || listen
        while (socket = @socket)
          answer_next(socket)
        end
      end

      # Nil if that is not possible now.
      def listen
        socket = @socket = Socket.new(@address.afamily, :STREAM)
        socket.setsockopt(:SOCKET, :REUSEADDR, 1)
        socket.bind(@address)
        socket.listen(Socket::SOMAXCONN)
        socket
      rescue Own[SystemCallError] => error
        @failures += 1
        Warnings.say "the metrics are counted, but cannot be served yet: #{error.message}" if @failures == FAILURES_BEFORE_WARNING
        @socket&.close
        @socket = nil
      end

      def answer_next(socket)
        socket.wait_readable
        client, = socket.accept_nonblock(exception: false)
        Scrape.new(@client = client, @registry).answer if client.is_a?(Socket)
      rescue Own[SystemCallError]
        sleep RETRY_SECONDS # The process may have run out of descriptors.
      ensure
        @client&.close
      end

      def close
        [@client, @socket, @lock].each { |io| io&.close }
        @client = @socket = @lock = nil
      end
    end
  end
end
