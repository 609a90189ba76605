# frozen_string_literal: true

module GvlTracing
  # Decides from a report's data whether the GVL is a problem. docs/report.md states the main rules.
  #
  # Holds are timed by the wall clock. On a loaded machine the OS pauses holders, which looks like contention. So blame
  # counts only with a second sign: a busy GVL, or "proven work", which is a hold that a pause could not imitate.
  class Evidence
    MILLISECOND = 1_000_000

    # Waiting matters from this share of the traced time, and never below the floor.
    SHARE_THAT_MATTERS = 0.05
    FLOOR = 10 * MILLISECOND
    LONG_WAIT = 50 * MILLISECOND

    # Shares of the time for which the GVL is held.
    IDLE = 0.01
    BUSY = 0.25
    SATURATED = 0.75

    # A thread that only passes I/O along holds the GVL for microseconds, and a hand-over takes no longer.
    BRIEF_HOLD = MILLISECOND / 2
    SLOW_HAND_OVER = MILLISECOND / 5
    LONG_HOLD = 20 * MILLISECOND
    LONGER_THAN_A_PAUSE = 100 * MILLISECOND
    ENOUGH_FOR_A_MEDIAN = 10

    STARVED_SHARE = 1/4r # Hand-overs, of all waiting.
    QUIET_MACHINE_SHARE = 1/10r # Hand-overs, of the waiting that holders caused.
    TOO_MUCH_UNKNOWN = 1/10r # Of the threads' time.
    PARALLEL_RUNNING = 1.1 # Running time, as a multiple of the time for which the GVL was held.

    CALL_KINDS = %i[c_call blocked].freeze

    def initialize(data)
      @data = data
    end

    # :contended, :stalls (rare, but long), :fine, or :unclear.
    def verdict
      @verdict ||=
        if contended? then :contended
        elsif stalls? then :stalls
        elsif traced.zero? || too_much_unknown? || unexplained_ractors? then :unclear
        else :fine
        end
    end

    def problem? = %i[contended stalls].include?(verdict)

    # Leaves out idle processes. Where some serve, one that does not is taken for their master unless it is saturated or
    # waits, since a master is busy while it boots.
    def working_processes
      @working_processes ||= begin
        serves = @data.processes.any? { |process| process.service.served.positive? }
        working = @data.processes.select { |process| works?(process, serves ? SATURATED : IDLE) }
        working.empty? ? @data.processes : working
      end
    end

    # These two are summed over the working processes.
    def traced = @traced ||= working_processes.sum(&:duration)

    def held = working_processes.sum(&:held)

    def matters?(waiting) = waiting >= [SHARE_THAT_MATTERS * traced, FLOOR].max

    def caused = @data.waited - @data.unattributed

    def caused_by(kind) = @data.blame.sum { |row| row.kinds.fetch(kind, 0) }

    def throttled_time = @data.profile.sum { |row| row.site.throttled? ? row.caused : 0 }

    def longest_waiter = @data.threads.max_by { |thread| longest_wait(thread) }

    def longest_wait(thread = longest_waiter) = thread ? [longest_ended_wait(thread), thread.open_wait].max : 0

    def longest_ended_wait(thread) = thread.states[:wants_gvl]&.max || 0

    def saturated? = held_over?(SATURATED)

    # Waiting for a GVL that nobody held.
    def hand_over_time = @hand_over_time ||= @data.unattributed - waited_in_ractors

    def starved?
      return false unless matters?(hand_over_time)

      waits = @data.threads.reject(&:other_ractor).sum { |thread| thread.states[:wants_gvl]&.count || 0 }
      hand_over_time > SLOW_HAND_OVER * waits && hand_over_time > STARVED_SHARE * @data.waited
    end

    # Other tools' files do not say which Ractor a thread is in. There, threads that run in parallel reveal Ractors.
    def waited_in_ractors
      other_tool = @data.processes.any? { |process| process.metadata.empty? }
      return @data.unattributed if other_tool && time_in(:running, :gc) > PARALLEL_RUNNING * @data.held

      @data.threads.select(&:other_ractor).sum(&:waited)
    end

    def unexplained_ractors? = matters?(waited_in_ractors) && longest_wait >= LONG_WAIT

    def unknown_time = time_in(:unknown)

    private

    def works?(process, share)
      process.service.served.positive? || process.held >= share * process.duration || process.waited >= SHARE_THAT_MATTERS * process.duration
    end

    def held_over?(share) = @data.processes.any? { |process| process.held > share * process.duration }

    def contended?
      return false unless matters?(caused)
      return true if saturated?
      return true if held_over?(BUSY) && caused > hand_over_time

      matters?(caused_by_proven_work)
    end

    def stalls? = longest_wait >= LONG_WAIT && caused_by_proven_work >= LONG_WAIT

    # A C call is identified by its CPU time or by the kernel's word that it blocked, so it is always proven.
    def caused_by_proven_work
      working = Set.new.compare_by_identity.merge(@data.threads.select { |thread| proven_to_work?(thread) })
      @data.profile.sum { |row| (CALL_KINDS.include?(row.kind) || working.include?(row.thread)) ? row.caused : 0 }
    end

    def proven_to_work?(thread)
      holds = thread.states.slice(:running, :gc).values
      return true if thread.preemptions.positive?
      return true if holds.any? { |slices| slices.max >= (quiet_machine? ? LONG_HOLD : LONGER_THAN_A_PAUSE) }

      holds.any? { |slices| slices.count >= ENOUGH_FOR_A_MEDIAN && slices.p50 >= BRIEF_HOLD }
    end

    # A machine that pauses holders also delays the threads that are next.
    def quiet_machine? = hand_over_time < QUIET_MACHINE_SHARE * caused

    def too_much_unknown?
      total = @data.threads.sum { |thread| thread.states.each_value.sum(&:sum) }
      @data.lost.positive? && unknown_time > TOO_MUCH_UNKNOWN * total
    end

    def time_in(*states) = @data.threads.sum { |thread| thread.states.slice(*states).each_value.sum(&:sum) }
  end
end
