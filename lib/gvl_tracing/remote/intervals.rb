# frozen_string_literal: true

module GvlTracing
  # The traces that a cluster's members send one after another, taken an interval at a time.
  #
  # A new member is asked as an interval is taken, so its traces begin and end at about the same time as the others'.
  class Intervals
    # `missing` has a sentence for each member that is not in it.
    Interval = Data.define(:pids, :paths, :missing)

    POLL_SECONDS = 0.01
    LATE_SECONDS = 1 # How long the first member's trace waits for the others'.
    BACKLOG = 4 # Traces of one member. Beyond them it is a slow client.

    # The traces are kept in `folder` until they have been taken.
    def initialize(cluster, milliseconds, folder)
      @cluster, @milliseconds, @folder = cluster, milliseconds, folder
      @received = {} # By pid. A member's thread adds its own queue.
      @late = []
      @failures = []
    end

    # Returns once a process has answered, or raises.
    def start
      ask_newcomers
      sleep POLL_SECONDS until @cluster.answered? || @cluster.running.empty?
      @failures = @cluster.take_failures
      self
    end

    # Yields the next Interval, whose files are then deleted. Returns false if there will be none.
    def take
      await_first or return false
      await_others
      failures = [*@failures, *@cluster.take_failures].map(&:message).uniq
      @failures = []
      paths = take_paths
      missing = @late.map { |pid| "process #{pid} is late, and may be stopped" }
      ask_newcomers
      yield Interval.new(pids: paths.keys, paths: paths.values.flatten, missing: failures + missing)
      File.delete(*paths.values.flatten)
      true
    end

    private

    def ask_newcomers = @cluster.ask_newcomers("top #{@milliseconds}") { |connection, pid| receive(connection, pid) }

    def receive(connection, pid)
      queue = @received[pid] ||= Thread::SizedQueue.new(BACKLOG)
      loop do
        path = File.join(@folder, "#{pid}.#{Clock.nanoseconds}.json")
        is_whole = File.open(path, "wb") { |file| connection.copy_trace(file, quiet: @milliseconds / 1000.0) }
        break File.delete(path) unless is_whole

        queue << path
      end
    end

    def ready_pids = @received.dup.reject { |_, queue| queue.empty? }.keys

    def await_first
      loop do
        ended = @cluster.ended?
        return true if ready_pids.any?
        return (error = @cluster.take_failures.first) ? raise(error) : false if ended

        ask_newcomers if @cluster.running.empty?
        sleep POLL_SECONDS
      end
    end

    # A member that was late for the last interval is not waited for again.
    def await_others
      deadline = Clock.seconds + LATE_SECONDS
      sleep POLL_SECONDS while (unready_pids - @late).any? && Clock.seconds < deadline
      @late = unready_pids
    end

    def unready_pids = @cluster.running.map(&:pid) - ready_pids

    # In a cluster, a member that has fallen behind catches up with the others.
    def take_paths
      pids = ready_pids.sort
      pids.to_h do |pid|
        queue = @received.fetch(pid)
        [pid, Array.new(pids.one? ? 1 : queue.size) { queue.pop }]
      end
    end
  end
end
