# frozen_string_literal: true

require_relative "socket_folder"
require_relative "listener/deadlock_watch"
require_relative "listener/session"
require_relative "listener/service_thread"

module GvlTracing
  # Lets `gvl-tracing attach`, `top` and `dump` reach this process. There is only one.
  class Listener
    MAX_CLIENTS = 8

    def initialize
      @folder = @server = @bound = @identity = @thread = @watch = nil
      @sessions = []
      @turn = Mutex.new
    end

    INSTANCE = new
    HANDLE = Handle.new(INSTANCE, "listener")

    def self.start = HANDLE.tap { INSTANCE.start }

    def start
      in_turn do
        Lifecycle.add(self)
        next if @thread&.alive?

        @folder = SocketFolder.new
        open_socket
      end
    end

    # Ends all clients' traces, and stops listening in this process.
    def stop
      Recorder.check_ractor
      Lifecycle.catch_up
      in_turn do
        Lifecycle.remove(self)
        @folder = nil
        leave_process
      end
    end

    def continue_in_child
      @sessions.each(&:abandon).clear
      close_socket
      @thread = nil
      open_socket
    end

    def leave_process
      @thread&.finish
      @sessions.dup.each(&:finish)
      close_socket
    end

    private

    # A trap handler may try a Mutex but not wait for one, and the call that it has interrupted may hold this one.
    def in_turn
      return yield if @turn.owned?

      begin
        sleep 0.001 until @turn.try_lock
        yield
      ensure
        @turn.unlock if @turn.owned?
      end
    end

    # What is in a shared /tmp is not up to the program, and so must not keep it from running.
    def open_socket
      folder = @folder or return
      Thread.handle_interrupt(Object => :never) do
        close_socket
        folder.prepare
        folder.sweep
        server = bind(folder)
        watch = @watch = DeadlockWatch.new.tap(&:start)
        uid = Process.euid
        @thread = ServiceThread.launch("gvl-tracing listener") { serve(server, uid, watch) }
      end
    rescue Error, SystemCallError, ThreadError => error
      close_socket
      Warnings.say "process #{Process.pid} is not listening: #{error.message}"
    end

    def bind(folder)
      server = @server = Socket.new(:UNIX, :STREAM)
      @identity = identity_of(server)
      server.bind(folder.address_of(Process.pid))
      @bound = [folder, Process.pid]
      server.listen(MAX_CLIENTS * 2)
      server
    end

    def close_socket
      @watch&.stop
      folder, pid = @bound
      folder.remove(Process.pid) if folder && pid == Process.pid
      server = @server
      @server = @bound = @watch = nil
      return if !server || server.closed?

      ours?(server) ? server.close : server.autoclose = false
    end

    # Some daemons close every descriptor. The number may then stand for one of the program's own sockets.
    def ours?(server) = identity_of(server) == @identity

    def identity_of(server)
      server.stat.then { |status| [status.dev, status.ino] }
    rescue Errno::EBADF
      nil
    end

    def serve(server, uid, watch)
      loop { Native.await_client(server.fileno) ? admit(server, uid) : watch.give_way }
    rescue IOError, SystemCallError => error
      Warnings.say "process #{Process.pid} has stopped listening: #{error.message}"
    ensure
      close_socket if @server.equal?(server)
    end

    def admit(server, uid)
      raise IOError, "the program has closed the socket" unless ours?(server)

      Thread.handle_interrupt(Object => :never) do
        socket, = server.accept_nonblock(exception: false)
        room = @sessions.size < MAX_CLIENTS
        Session.new(socket, @sessions).begin(uid:, room:) if socket.is_a?(Socket)
      end
    rescue Errno::EMFILE, Errno::ENFILE, Errno::ENOMEM, Errno::ENOBUFS, Errno::ECONNABORTED
      sleep 0.1
    end
  end
  private_constant :Listener
end
