# frozen_string_literal: true

require_relative "../support/units"
require_relative "advice"
require_relative "evidence"
require_relative "naming"

module GvlTracing
  class Report
    # What follows from a report's evidence: the verdict or its causes, worst first, and then what limits the report.
    class Findings
      Finding = Data.define(:kind, :message, :advice)
      Units = Terminal::Units

      # A kind of holder that caused less of the waiting than this is not worth advice.
      NOTABLE_SHARE = 0.15

      def self.of(data) = new(data).to_a

      def initialize(data)
        @data = data
        @evidence = Evidence.new(data)
        @naming = Naming.new(data)
      end

      def to_a = [not_the_gvl, *causes, starved, ractors, separate_runs, lost_events, cut_short, folded].compact

      private

      def not_the_gvl
        return unless @evidence.verdict == :fine

        advice = "If the program is slow, look at its I/O and its own locks; `--by state,reason` shows what it waits for."
        advice = "It is busy, but hardly shared: profile the code that runs. More threads would only queue." if @evidence.saturated?
        finding(:not_the_gvl, "Threads waited #{Units.time(@evidence.caused)} for one another in " \
          "#{Units.time(@data.recorded)}, so the GVL is not your problem.", advice)
      end

      def causes
        return [] unless @evidence.problem?

        worst_of_each_kind = @data.blame.uniq(&:kind).sort_by { |row| -@evidence.caused_by(row.kind) }
        worst_of_each_kind.select { |row| @evidence.caused_by(row.kind) >= NOTABLE_SHARE * @evidence.caused }.map { |row| cause(row) }
      end

      def cause(row)
        metadata = metadata_of(row)
        advice = Advice.new(metadata)
        share = "caused #{Units.percent(@evidence.caused_by(row.kind), @data.waited)} of the waiting"
        culprit = @naming.culprit(row)
        case row.kind
        when :c_call then finding(:c_call, "Long C calls #{share}. The worst is #{culprit}.", advice.c_call)
        when :gc then finding(:gc, "Garbage collection #{share}. The most was set off by #{culprit}.", advice.gc)
        when :unknown then finding(:unknown_code, "Unknown code #{share}. The worst is #{culprit}.", advice.unknown_code)
        else
          return finding(:ruby, "Ruby code #{share}. The worst is #{culprit}.", advice.ruby) unless preempted?(row, metadata)

          finding(:preempted_ruby, "Ruby code that runs until it is preempted #{share}. The worst is #{culprit}.", advice.preempted_ruby)
        end
      end

      def metadata_of(row) = @data.process_of(row.threads.fetch(0))&.metadata || {}

      # Whether whole timeslices make up a good part of what the row's threads ran. A slice is counted in ticks that
      # the thread has noticed, so on a busy machine it lasts longer than its nominal length.
      def preempted?(row, metadata)
        timeslice_ms = metadata[:timeslice_ms]
        nominal = (timeslice_ms.is_a?(Integer) ? timeslice_ms : Metadata::DEFAULT_TIMESLICE_MS) * Evidence::MILLISECOND
        holds = row.threads.filter_map { |thread| thread.states[:running] }
        5 * row.threads.sum(&:preemptions) * [nominal, *holds.map(&:max)].max > holds.sum(&:sum)
      end

      def starved
        return unless @evidence.starved?

        finding(:starved, "For #{Units.time(@evidence.hand_overs)} of the waiting the GVL was free, but the next thread had no CPU.",
          "The machine is short of CPUs. Check its load, and a container's CPU limit.")
      end

      def ractors
        return unless @evidence.unexplained_ractors?

        finding(:ractors, "#{Units.time(@evidence.waited_in_ractors)} of the waiting was among Ractors, where it cannot be blamed on a thread.",
          "Each Ractor has a GVL of its own. Give each busy thread its own Ractor.")
      end

      def separate_runs
        runs = @data.runs
        return if runs.size < 2

        finding(:separate_runs, "The figures sum #{Units.count(runs.size)} separate runs or dumps, with " \
          "#{Units.time(@data.duration - @data.recorded)} between them in which nothing was recorded.",
          "For the last alone, name only its files, or add --from #{runs.fetch(-1).began / 1000}us.")
      end

      def lost_events
        return unless @data.lost.positive?

        finding(:lost_events, "The buffer overflowed and lost #{Units.counted(@data.lost, "event")}, so " \
          "#{Units.time(@evidence.unknown_time)} of the threads' time is unknown and the waiting may be greater.",
          "Record again with a larger `buffer_size:`, or to a faster disk.")
      end

      def cut_short
        return if @data.complete

        finding(:cut_short, "The trace was cut short; the report covers it up to the cut.",
          "Its process is still writing, or was killed before it could finish.")
      end

      def folded
        limits = @data.folded - [:links] # Only an export has links.
        return if limits.empty?

        finding(:folded, "The report reached its limit on #{limits.join(" and ")}, and sums the rest more coarsely, as in #{ReportData::OTHER}.",
          "Keep ids out of span and thread names, or report on less with --pid, --from and --to.")
      end

      def finding(kind, message, advice) = Finding.new(kind: kind.name, message:, advice:)
    end
    private_constant :Findings
  end
end
