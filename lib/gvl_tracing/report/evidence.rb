# frozen_string_literal: true

module GvlTracing
  class Report
    # Weighs a report's figures, and says whether the GVL is a problem. docs/report.md states the same rules.
    class Evidence
      MILLISECOND = 1_000_000

      # Waiting matters from this share of the traced time, and never below the floor.
      SHARE_THAT_MATTERS = 0.05
      FLOOR = 10 * MILLISECOND
      LONG_WAIT = 50 * MILLISECOND

      # Shares of the time for which the GVL is held.
      BUSY = 0.25
      SATURATED = 0.75

      # A thread that only passes I/O along holds the GVL for microseconds, and a hand-over takes no longer.
      BRIEF_HOLD = MILLISECOND / 2
      SLOW_HAND_OVER = MILLISECOND / 5
      LONG_HOLD = 20 * MILLISECOND
      LONGER_THAN_A_PAUSE = 100 * MILLISECOND
      ENOUGH_FOR_A_MEDIAN = 10

      def initialize(data)
        @data = data
      end

      # :contended, :stalls (rare, but long), :fine, or :unclear.
      def verdict
        @verdict ||=
          if contended? then :contended
          elsif stalls? then :stalls
          elsif traced.zero? || mostly_unknown? || unexplained_ractors? then :unclear
          else :fine
          end
      end

      def problem? = %i[contended stalls].include?(verdict)

      # Summed over processes, as `held` and `waited` are.
      def traced = @traced ||= @data.processes.sum { |process| process.ended - process.began }

      def caused = @data.waited - @data.unattributed

      def caused_by(kind) = @data.blame.sum { |row| (row.kind == kind) ? row.caused : 0 }

      def longest_waiter = @data.threads.max_by { |thread| longest_wait(thread) }

      def longest_wait(thread = longest_waiter) = thread ? [longest_ended_wait(thread), thread.open_wait].max : 0

      def longest_ended_wait(thread) = thread.states[:wants_gvl]&.max || 0

      def saturated? = held_over?(SATURATED)

      # Waiting for a GVL that nobody held.
      def hand_overs = @hand_overs ||= @data.unattributed - waited_in_ractors

      def starved?
        waits = main_threads.sum { |thread| thread.states[:wants_gvl]&.count || 0 }
        matters?(hand_overs) && hand_overs > SLOW_HAND_OVER * waits && 4 * hand_overs > @data.waited
      end

      # Other tools' files do not say which Ractor a thread is in; there, several threads hold a GVL at once.
      def waited_in_ractors
        side_by_side = @data.processes.any? { |process| process.metadata.empty? } && time_in(:running, :gc) > 1.1 * @data.held
        side_by_side ? @data.unattributed : @data.threads.select(&:other_ractor).sum(&:waited)
      end

      def unexplained_ractors? = matters?(waited_in_ractors) && longest_wait >= LONG_WAIT

      def unknown_time = time_in(:unknown)

      private

      def matters?(waiting) = waiting >= [SHARE_THAT_MATTERS * traced, FLOOR].max

      def held_over?(share) = @data.processes.any? { |process| process.held > share * (process.ended - process.began) }

      def contended? = matters?(caused) && (saturated? || (held_over?(BUSY) && caused > hand_overs) || matters?(caused_by_work))

      def stalls? = longest_wait >= LONG_WAIT && caused_by_work >= LONG_WAIT

      # Holds are timed by the wall clock, so a busy machine charges a thread that it paused for code that never ran.
      # This counts only what a pause would not fake. A C call is known by its CPU time.
      def caused_by_work
        working = Set.new.compare_by_identity.merge(@data.threads.select { |thread| works?(thread) })
        @data.profile.sum { |row| (row.kind == :c_call || working.include?(row.thread)) ? row.caused : 0 }
      end

      def works?(thread)
        holds = thread.states.slice(:running, :gc).values
        thread.preemptions.positive? || holds.any? do |slices|
          slices.max >= (quiet_machine? ? LONG_HOLD : LONGER_THAN_A_PAUSE) || (slices.count >= ENOUGH_FOR_A_MEDIAN && slices.p50 >= BRIEF_HOLD)
        end
      end

      # A machine that pauses holders also delays the threads that are next.
      def quiet_machine? = 10 * hand_overs < caused

      def mostly_unknown? = @data.lost.positive? && 10 * unknown_time > @data.threads.sum { |thread| thread.states.each_value.sum(&:sum) }

      def main_threads = @data.threads.reject(&:other_ractor)

      def time_in(*states) = @data.threads.sum { |thread| thread.states.slice(*states).each_value.sum(&:sum) }
    end
    private_constant :Evidence
  end
end
