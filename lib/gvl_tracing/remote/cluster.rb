# frozen_string_literal: true

require_relative "connection"

module GvlTracing
  # A process, and those of its descendants that listen, as a server's master and its workers. The process itself need
  # not listen. Each member is asked on a thread of its own, so that a stopped one holds up no other.
  #
  # All methods are for one thread.
  class Cluster
    # One process's socket, and what has come of asking it. Its thread sets `connection` once the process has accepted
    # the request, and `error` if it failed.
    Member = Struct.new(:pid, :socket_version, :thread, :connection, :error)

    # With `workers: false` the process is the only member.
    def self.open(pid, timeout:, workers:)
      cluster = new(pid, timeout, workers)
      yield cluster
    ensure
      cluster&.close
    end

    def initialize(pid, timeout, workers)
      @pid, @timeout, @workers = pid, timeout, workers
      @folder = SocketFolder.new
      @members = []
      @strangers = {} # The versions of other processes' sockets, by pid.
      @asked = @answered = @root_answered = false
    end

    # Sends the request to each process that has not had it, and yields its connection and pid on its thread.
    def ask_newcomers(request, &)
      @members.reject! { |member| Connection::NotListening === member.error } if answered?
      sockets = newcomers
      sockets[@pid] = nil if sockets.empty? && !@asked # So that the connection says what is wrong.
      @asked = true
      sockets.each { |pid, version| @members << start(Member.new(pid, version), request, &) }
    end

    def running = @members.select { |member| member.thread.alive? }

    # Whether any process has accepted the request.
    def answered? = @answered

    # Whether nothing more will come. A master that does not listen may be about to start a worker.
    def ended? = running.empty? && (!answered? || @root_answered || !@folder.alive?(@pid))

    def wait = @members.each { |member| member.thread.join }

    # Takes out the members that have failed, so that they can be asked again, and returns their errors. A process that
    # went away before it was asked is no failure. Raises an error instead if no process has answered or still may.
    def take_failures
      nothing_to_come = running.empty? && !answered?
      failed, @members = @members.partition(&:error)
      absent, errors = failed.filter_map(&:error).partition { |error| Connection::NotListening === error }
      raise [*errors, *absent].fetch(0) if nothing_to_come && failed.any?

      errors
    end

    def close = running.each { |member| member.thread.tap(&:kill).join }

    private

    def newcomers
      known = @members.to_set { |member| [member.pid, member.socket_version] }
      unknown = @folder.versions.reject { |pid, version| known.include?([pid, version]) || @strangers[pid] == version }
      ours, others = unknown.partition { |pid, _| pid == @pid || (@workers && descendant?(pid)) }
      @strangers.update(others.to_h)
      ours.to_h
    end

    def start(member, request)
      member.thread = Thread.new do
        Thread.current.report_on_exception = false
        Thread.current.abort_on_exception = true # For a failure that is not the process's, such as a full disk.
        Connection.open(member.pid, request, timeout: @timeout) do |connection|
          @answered = true
          @root_answered = true if member.pid == @pid
          yield member.connection = connection, member.pid
        end
      rescue Error => error
        member.error = error
      end
      member
    end

    def descendant?(pid)
      pid = parent_of(pid) while pid.positive? && pid != @pid
      pid == @pid
    end

    # 0 if it has none, or is gone. In /proc, the parent follows the state, after a name that may hold any character.
    def parent_of(pid)
      return IO.popen(["ps", "-o", "ppid=", "-p", pid.to_s], &:read).to_i unless RUBY_PLATFORM.include?("linux")

      File.binread("/proc/#{pid}/stat").rpartition(") ").last.split[1].to_i
    rescue Errno::ENOENT, Errno::ESRCH, Errno::EACCES, Errno::EPERM
      0
    end
  end
end
