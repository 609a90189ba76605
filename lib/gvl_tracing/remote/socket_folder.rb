# frozen_string_literal: true

require "socket"

module GvlTracing
  # Where one user's listening processes keep their sockets. No one else may be able to enter it.
  #
  # It is not under TMPDIR, which a service and its owner's shell seldom agree on.
  class SocketFolder
    VARIABLE = "GVL_TRACING_SOCKET_DIR"

    attr_reader :path

    def initialize
      chosen = ENV.fetch(VARIABLE, "")
      @path = chosen.empty? ? "/tmp/gvl-tracing-#{Process.euid}" : File.absolute_path(chosen)
    end

    def socket_of(pid) = File.join(path, "#{pid}.sock")

    def address_of(pid)
      Socket.sockaddr_un(socket_of(pid))
    rescue Own[ArgumentError]
      raise Error, "#{path} is too long a path for a socket; set #{VARIABLE} to a shorter one"
    end

    def prepare
      begin
        Dir.mkdir(path, 0o700)
      rescue Own[Errno::EEXIST]
        nil
      end
      check
    end

    def check
      status = File.lstat(path)
      raise Error, "#{path} is #{status.symlink? ? "a symbolic link" : "no folder"}" unless status.directory?
      raise Error, "#{path} belongs to another user (uid #{status.uid})" unless status.uid == Process.euid
      raise Error, "#{path} is open to other users; its mode must be 700" unless status.mode.nobits?(0o077)
    end

    # A process that is killed, or ends with `exit!`, leaves its socket behind.
    def sweep
      pids.each { |pid| remove(pid) if (pid == Process.pid || !alive?(pid)) && refuses?(pid) }
    end

    # For each pid that has a socket, a value that changes when it listens anew, as after an exec.
    def versions
      pids.to_h { |pid| [pid, version_of(pid)] }.compact
    rescue Own[SystemCallError]
      {} # Connecting says what is wrong with the folder.
    end

    def remove(pid)
      File.unlink(socket_of(pid)) if File.socket?(socket_of(pid))
    rescue Own[SystemCallError]
      nil
    end

    def alive?(pid)
      Process.kill(0, pid)
      true
    rescue Own[Errno::ESRCH, Errno::EPERM] => error
      error.is_a?(Errno::EPERM)
    end

    private

    def pids = Dir.children(path).filter_map { |name| name.b[/\A([1-9]\d{0,8})\.sock\z/, 1]&.to_i }

    def version_of(pid)
      File.lstat(socket_of(pid)).ctime
    rescue Own[Errno::ENOENT]
      nil
    end

    # A pid alone proves nothing where containers share the folder.
    def refuses?(pid)
      socket = Socket.new(:UNIX, :STREAM)
      socket.connect_nonblock(address_of(pid), exception: false)
      false
    rescue Own[SystemCallError] => error
      error.is_a?(Errno::ECONNREFUSED)
    ensure
      socket&.close
    end
  end
end
