# frozen_string_literal: true

require_relative "findings"
require_relative "notes"

module GvlTracing
  # Where the time of the slowest span instances went, and who caused each wait.
  class Explanation
    # `causes` are worst first. `unexplained` is the time in each of the WAITS that they leave.
    Instance = Data.define(:row, :thread, :total, :causes, :unexplained)
    Cause = Data.define(:part, :time, :lock, :span, :location, :thread)

    WAITS = %i[queue gvl lock pool].freeze
    VERBS = {queue: "kept the threads busy", gvl: "held the GVL", lock: "held the", pool: "had a connection from the"}.freeze
    NOBODY = {
      queue: "while a thread was free: before this process, or while the server waited for the GVL", gvl: "while the GVL was changing hands, or in brief holds",
      lock: "whose holder is not known", pool: "while a connection was changing hands, or was taken before the trace"
    }.freeze

    class Instance
      def whole? = !row.unfinished && !row.began_earlier

      def facts
        [("id #{row.id}" if row.id), "at #{Units.time(row.at)} on #{thread}", ("began before the trace" if row.began_earlier),
          ("unfinished" if row.unfinished), ("queue time unknown" if row.request && !row.has_queue_time)].compact.join(", ")
      end
    end

    class Cause
      def description
        words = [span || thread, VERBS.fetch(part), lock].compact.join(" ")
        (location && !words.end_with?(" at #{location}")) ? "#{words}, at #{location}" : words
      end
    end

    def initialize(data)
      @data = data
      @naming = Naming.new(data)
      @threads = data.threads.to_h { |thread| [[thread.process_number, thread.tid], thread] }
    end

    # How many instances the slowest were chosen from.
    def matched = @data.slowest.matched

    # Slowest first.
    def instances = @instances ||= @data.slowest.instances.map { |row| instance(row) }

    def notes = Findings.new(@data).caveats.map(&:message) + Notes.new(@data).for_instances

    private

    def instance(row)
      causes = merge(row)
      unexplained = WAITS.to_h { |part| [part, row.parts.fetch(part) - causes.sum { (_1.part == part) ? _1.time : 0 }] }
      Instance.new(row:, thread: thread_name(row, row.tid), total: row.parts.values.sum, causes:,
        unexplained: unexplained.select { |_, time| time.positive? })
    end

    # One span runs on every thread of a pool, so only a cause outside spans is told apart by its thread.
    def merge(row)
      groups = row.causes.group_by { |cause| [cause.part, cause.lock, cause.span || cause.tid, cause.location] }.values
      causes = groups.map do |same|
        worst = same.max_by(&:time) || same.fetch(0)
        Cause.new(part: worst.part, time: same.sum(&:time), lock: worst.lock, span: worst.span, location: worst.location,
          thread: thread_name(row, worst.tid))
      end
      causes.sort_by.with_index { |cause, index| [-cause.time, index] }
    end

    def thread_name(row, tid) = @threads[[row.process_number, tid]]&.then { |thread| @naming.thread(thread) } || "thread #{tid}"
  end
end
