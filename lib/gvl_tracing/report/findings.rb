# frozen_string_literal: true

require_relative "../support/ruby_version"
require_relative "../support/terminal"
require_relative "../support/units"
require_relative "alert_findings"
require_relative "bottlenecks"
require_relative "contention_findings"

module GvlTracing
  # What follows from a report's evidence, and what to do about it. Advice is for the Ruby that was traced.
  class Findings
    # `parts` are the message's Strings and Naming::Names.
    Finding = Data.define(:kind, :parts, :advice)

    class Finding
      def message = parts.map { |part| part.is_a?(String) ? part : part.text }.join
    end

    NOTABLE_SHARE = 0.15 # A kind of holder that caused less of the waiting is not worth advice.
    PREEMPTED_SHARE = 1/5r # Code counts as preempted if whole timeslices make up more of its running time.
    THROTTLED_SHARE = 1/2r # Of the descheduled time.
    SHORT_TIMESLICE_MS = 20
    WHOLE_TIMESLICE = 4/5r # Of one. A hold that is this long has run until it was preempted.
    MORE_CPU = "Give the process more CPU, or run fewer processes beside it."

    # A shorter timeslice helps only behind work that outlasts several. Others get through a shorter piece no sooner.
    TIMESLICES_THAT_ARE_LONG = 2

    COLLECTING_METHODS = /\A(?:GC[.#](?:start|compact|garbage_collect)|ObjectSpace[.#]garbage_collect|Process\.warmup)\z/
    FORKING_METHODS = /\A(?:Process\.(?:gvl_tracing)?_?fork|Kernel[.#]fork)\z/

    CAUSES = {
      preempted_ruby: "Ruby code that runs until it is preempted", ruby: "Ruby code", c_call: "Long C calls",
      blocked: "C calls that block with the GVL held", gc: "Garbage collection", unknown_code: "Unknown code"
    }.freeze

    def initialize(data, evidence = Evidence.new(data))
      @data, @evidence = data, evidence
      @bottlenecks = Bottlenecks.new(data, evidence)
    end

    # What fired a dump; the verdict or its causes, worst first; and then what limits the report.
    def to_a = [*alerts, *with_prediction(problems), not_the_gvl, starved, ractors, separate_runs, *caveats].compact

    # The ways in which the data is incomplete.
    def caveats = [lost_events, cut_short, folded].compact

    # Messages to go with a profile or a comparison. The loader has already warned of a file that was cut short.
    def warnings = [separate_runs, lost_events, folded].compact.map(&:message)

    # The kind of finding for a row of blame, and the advice. `longest_hold` is one of the row's, if any is known.
    def diagnose(row, longest_hold: 0)
      metadata = @data.process_of(row.threads.fetch(0))&.metadata || {}
      timeslice_ms = metadata[:timeslice_ms]
      timeslice_ms = RubyVersion::DEFAULT_TIMESLICE_MS unless timeslice_ms.is_a?(Integer)
      kind = (row.kind == :unknown) ? :unknown_code : row.kind
      whole_timeslice = longest_hold >= WHOLE_TIMESLICE * timeslice_ms * Evidence::MILLISECOND
      kind = :preempted_ruby if kind == :ruby && (whole_timeslice || preempted?(row.threads, timeslice_ms))
      [kind, advice_for_method(row) || advice(kind, row, RubyVersion.new(metadata[:ruby_version]), timeslice_ms)]
    end

    private

    def finding(kind, *parts, advice:) = Finding.new(kind:, parts:, advice:)

    def alerts
      words = AlertFindings.new(@data, self, ContentionFindings.new(@data, @evidence, @bottlenecks))
      @data.alerts.map do |alert|
        kind, parts, advice = words.for(alert)
        Finding.new(kind:, parts:, advice:)
      end
    end

    def problems
      words = ContentionFindings.new(@data, @evidence, @bottlenecks)
      @bottlenecks.to_a.flat_map do |bottleneck|
        contention = bottleneck.contention or next causes
        kind, parts, advice = words.for(contention)
        [Finding.new(kind:, parts:, advice:)]
      end
    end

    # The first advice says what other settings would gain, and what its culprit would if it were twice as fast.
    def with_prediction(findings)
      first, *rest = findings
      return findings unless first && (recommendation = @data.recommendation)

      contention = @bottlenecks.to_a.first&.contention
      culprit = contention ? contention.holders.first&.span : @data.blame.first&.span
      [first.with(advice: "#{first.advice} #{Terminal.printable(recommendation.summary(culprit))}".rstrip), *rest]
    end

    def not_the_gvl
      return if @evidence.verdict != :fine || @data.alerts.any? { |alert| alert.part == :gvl }

      other_problems = @bottlenecks.to_a.any? || @data.alerts.any?
      busy = "It is busy, but hardly shared: profile the code that runs. More threads would only queue."
      idle = "If the program is slow, `gvl-tracing explain` and `--by state,reason` show what it waits for."
      idle = "Look to the findings above." if other_problems
      awaited = other_problems ? "the GVL" : "one another"
      finding :not_the_gvl, "Threads waited #{Units.time(@evidence.caused)} for #{awaited} in ",
        "#{Units.time(@data.recorded)}, so the GVL is not your problem.", advice: @evidence.saturated? ? busy : idle
    end

    def causes
      kinds = @data.blame.flat_map { |row| row.kinds.keys }.uniq.sort_by { |kind| -@evidence.caused_by(kind) }
      notable = kinds.select { |kind| @evidence.caused_by(kind) >= NOTABLE_SHARE * @evidence.caused }
      notable.map { |kind| (kind == :descheduled) ? descheduled : cause(@data.blame_of(kind).fetch(0)) }
    end

    def cause(row)
      kind, advice = diagnose(row)
      lead_in = (kind == :gc) ? "The most was set off by " : "The worst is "
      share = Units.percent(@evidence.caused_by(row.kind), @data.waited)
      culprit = Naming.new(@data).culprit(row)
      culprit << ", which sleeps in #{row.site.system_call}" if row.site.system_call
      finding kind, "#{CAUSES.fetch(kind)} caused #{share} of the #{waiting}. ", lead_in, *culprit, ".", advice:
    end

    def waiting = @bottlenecks.to_a.any?(&:contention) ? "waiting for the GVL" : "waiting"

    def descheduled
      time = @evidence.caused_by(:descheduled)
      throttled = @evidence.throttled_time >= THROTTLED_SHARE * time
      state = throttled ? "was throttled by a CPU quota" : "had no CPU to run on"
      advice = MORE_CPU
      advice = "Raise the container's CPU limit, or run fewer processes under it." if throttled
      finding :descheduled, "For #{Units.percent(time, @data.waited)} of the waiting the GVL's holder #{state}. ",
        "Its code is not at fault.", advice:
    end

    def advice_for_method(row)
      case row.site.method_name
      when COLLECTING_METHODS
        "The program asks for these collections, and each stops every thread. Remove the call, or make it while idle."
      when FORKING_METHODS
        "A fork keeps the GVL for longer the larger the process is. Fork before it grows, or use Process.spawn."
      end
    end

    # Ruby counts a timeslice in the ticks that the thread has noticed, so on a busy machine it outlasts its setting.
    def preempted?(threads, timeslice_ms)
      holds = threads.filter_map { |thread| thread.states[:running] }
      timeslice = [timeslice_ms * Evidence::MILLISECOND, *holds.map(&:max)].max
      threads.sum(&:preemptions) * timeslice > PREEMPTED_SHARE * holds.sum(&:sum)
    end

    def advice(kind, row, ruby, timeslice_ms)
      case kind
      when :preempted_ruby
        turns = too_short_for_turns(row, timeslice_ms) || shorter_turns(ruby, timeslice_ms)
        "#{turns} For throughput, make that code faster or move it to another process."
      when :ruby
        "Its holds end before a timeslice does. Make that code faster, or run fewer threads in more processes."
      when :c_call
        "Ruby cannot interrupt a C call, so no timeslice or priority helps. " \
          "Give it smaller pieces, or move it to another process."
      when :blocked
        "That call should let go of the GVL while it waits. Use the library's option for that, such as " \
          "`blocking: true` in FFI or `busy_handler_timeout=` in sqlite3, or wait in Ruby."
      when :gc
        "Allocate fewer objects there. A larger heap (the RUBY_GC_HEAP_* variables) makes collections rarer."
      else better_samples(ruby)
      end
    end

    def too_short_for_turns(row, timeslice_ms)
      span = @data.spans.find { |candidate| candidate.name == row.span } or return
      running = span.running / [span.count, 1].max
      return if running >= TIMESLICES_THAT_ARE_LONG * timeslice_ms * Evidence::MILLISECOND || @data.recommendation&.timeslice_helps?

      "The span runs for only #{Units.time(running)} at a time, so a shorter timeslice would gain little."
    end

    def shorter_turns(ruby, timeslice_ms)
      if !ruby.honours_low_priority?
        "Shorten its turns with Thread.pass in that loop; Ruby 3.2 ignores RUBY_THREAD_TIMESLICE and low priorities."
      elsif !ruby.honours_timeslice_variable?
        "Shorten its turns with Thread.current.priority = -3; Ruby 3.3 ignores RUBY_THREAD_TIMESLICE."
      elsif timeslice_ms <= SHORT_TIMESLICE_MS
        "The timeslice is down to #{timeslice_ms} ms already."
      else
        "Shorten its turns: start Ruby with RUBY_THREAD_TIMESLICE=10, or give that thread priority -3."
      end
    end

    def better_samples(ruby)
      if !ruby.known?
        "This file has no stacks. Record with `gvl-tracing run -- COMMAND` to see the lines."
      elsif !ruby.samples_any_hold?
        "Ruby 3.2 lets a holder be sampled only as its timeslice ends. " \
          "Use 3.3 or later, or narrow it down with GvlTracing.span."
      else
        "Stacks were off, the holds were too brief to sample, or this part of the trace ends inside one. " \
          "Leave `stacks: true`, and narrow it down with GvlTracing.span."
      end
    end

    def starved
      return unless @evidence.starved?

      finding :starved,
        "For #{Units.time(@evidence.hand_over_time)} of the waiting the GVL was free, but the next thread had no CPU.",
        advice: "The machine is short of CPUs. Check its load, and a container's CPU limit."
    end

    def ractors
      return unless @evidence.unexplained_ractors?

      finding :ractors, "#{Units.time(@evidence.waited_in_ractors)} of the waiting was among Ractors, ",
        "where it cannot be blamed on a thread.",
        advice: "Each Ractor has a GVL of its own. Give each busy thread its own Ractor."
    end

    def separate_runs
      return if @data.runs.size < 2

      finding :separate_runs, "The figures sum #{Units.count(@data.runs.size)} separate runs or dumps, with ",
        "#{Units.time(@data.duration - @data.recorded)} between them in which nothing was recorded.",
        advice: "For the last alone, name only its files, or add --from #{@data.runs.fetch(-1).began / 1000}us."
    end

    def lost_events
      return unless @data.lost.positive?

      finding :lost_events, "The buffer overflowed and lost #{Units.counted(@data.lost, "event")}, so ",
        "#{Units.time(@evidence.unknown_time)} of the threads' time is unknown and the waiting may be greater.",
        advice: "Record again with a larger `buffer_size:`, or to a faster disk."
    end

    def cut_short
      return if @data.complete

      finding :cut_short, "The trace was cut short; the report covers it up to the cut.",
        advice: "Its process is still writing, or was killed before it could finish."
    end

    def folded
      limits = @data.folded - %i[links native] # Only an export has links, and native stacks have notes of their own.
      return if limits.empty?

      finding :folded, "The report reached its limit on #{limits.join(" and ")}, ",
        "and sums the rest more coarsely, as in #{ReportData::OTHER}.",
        advice: "Keep ids out of span and thread names, or report on less with --pid, --from and --to."
    end
  end
end
