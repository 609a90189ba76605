# frozen_string_literal: true

require_relative "../prediction/prediction_view"
require_relative "contention_view"
require_relative "findings"
require_relative "native/native_view"
require_relative "notes"

module GvlTracing
  # What a report shows, chosen and ordered for a reader. Every text is whole and unescaped, and durations are in
  # nanoseconds. A renderer lays these values out, and decides nothing about their content.
  class ReportView
    Verdict = Data.define(:kind, :text)
    # Three phrases, and the two durations whose ratio `busy` states.
    Overview = Data.define(:scope, :busy, :waiting, :held, :traced)
    # `total` counts the rows that were left out too.
    Section = Data.define(:title, :rows, :total)
    BlameRow = Data.define(:caused, :estimated, :share, :kinds, :location, :method_name, :span, :threads, :site, :stack)
    # `parts` are an average instance's, largest first, and add up to `average`. All three latencies include queue time.
    SpanRow = Data.define(:name, :count, :average, :p50, :p99, :total, :running, :gc, :waited, :caused, :parts)
    ThreadRow = Data.define(:name, :held, :waited, :caused, :activity_strip, :history, :process_number)

    DEFAULT_ROWS = {blame: 4, spans: 3, threads: 6, native: 3}.freeze
    NEGLIGIBLE_SHARE = 1/100r
    NOTABLE_KIND = 1/10r # Of its row.
    NEGLIGIBLE_START = 1/20r # Of the duration. Every trace begins a moment after its origin.
    VERDICTS = {
      contended: "threads are held up waiting for the GVL",
      stalls: "the GVL is mostly free, but now and then it stalls threads",
      fine: "the GVL is not your problem",
      unclear: "this trace cannot tell whether the GVL is a problem",
      queue: "requests or jobs are held up waiting for a free thread",
      lock: "threads are held up waiting for a lock",
      pool: "threads are held up waiting for a connection",
      event_loop: "code blocks the event loop"
    }.freeze

    # `top` is the number of rows in each section.
    def initialize(data, top: nil)
      @data, @top = data, top
      @evidence = Evidence.new(data)
      @bottlenecks = Bottlenecks.new(data, @evidence)
      @naming = Naming.new(data)
    end

    def verdict
      worst = alerted_part || @bottlenecks.to_a.first&.part
      kind = (worst.nil? || worst == :gvl) ? @evidence.verdict : worst
      kind = :stalls if alerted_part == :gvl && !@evidence.problem?
      Verdict.new(kind:, text: "Verdict#{", up to the cut" unless @data.complete}: #{VERDICTS.fetch(kind)}.")
    end

    # Whether it is of a dump that a trigger fired. The first finding is then about that.
    def triggered? = @data.alerts.any?

    def overview = Overview.new(scope:, busy:, waiting:, held: @evidence.held, traced: @evidence.traced)

    # A ContentionView for each lock, pool, queue or event loop to show, and :gvl where #blame belongs; worst first.
    def resources
      ranked = @bottlenecks.to_a.map { |bottleneck| bottleneck.contention || :gvl }
      ranked = alerted_locks | ranked | [:gvl] | @data.locks.first(@top || 0)
      ranked.map { |one| one.is_a?(Symbol) ? one : ContentionView.new(one, @naming, top: @top) }
    end

    def notes = Notes.new(@data).to_a

    # A NativeView for each call to look inside. It has no rows unless the data has its native samples' names.
    def native
      calls = @data.native&.calls || []
      rows = calls.first(limit(:native)).map { |call| NativeView.new(call, @data, top: @top) }
      Section.new(title: "Inside native code", rows:, total: calls.size)
    end

    def blame
      rows = culprits.first(limit(:blame)).map do |row|
        BlameRow.new(caused: row.caused, estimated: row.estimated, share: Units.percent(row.caused, @data.waited),
          kinds: notable_kinds(row), location: row.site.location, method_name: row.site.method_name, span: row.span,
          threads: row.threads.map { |thread| @naming.thread(thread) }, site: row.site,
          stack: @data.native&.stack_of(row)&.joined || row.site.stack)
      end
      Section.new(title: "Who made them wait#{" for the GVL" if other_problems?}", rows:, total: culprits.size)
    end

    # Sentences that go with the rows of #blame.
    def blame_notes
      notes = []
      notes << "~ is estimated from samples." if culprits.first(limit(:blame)).any?(&:estimated)
      if @data.unattributed >= NEGLIGIBLE_SHARE * @data.waited
        notes << "#{Units.percent(@data.unattributed, @data.waited)} of the waiting had no holder to blame."
      end
      descheduled = @evidence.caused_by(:descheduled)
      if descheduled >= NEGLIGIBLE_SHARE * @data.waited
        notes << "For #{Units.percent(descheduled, @data.waited)} of the waiting the holder had no CPU."
      end
      noticed_at = culprits.first(limit(:blame)).filter_map { |row| row.site.noticed_at }.first
      notes << "The JIT hid the line of a call, which returned at or before #{noticed_at}." if noticed_at
      notes
    end

    def spans
      rows = notable_spans.map do |span|
        count = [span.count, 1].max
        parts = {queue: span.queued, **span.parts}.transform_values { |time| time / count }.select { |_, time| time.positive? }
        SpanRow.new(name: span.name, count: span.count, average: (span.queued + span.total) / count, p50: span.latencies.p50,
          p99: span.latencies.p99, total: span.total, running: span.running, gc: span.gc, waited: span.waited,
          caused: span.caused, parts: parts.sort_by { |_, time| -time }.to_h)
      end
      Section.new(title: "Spans", rows:, total: @data.spans.size)
    end

    def threads
      rows = notable_threads.sort_by { |thread| [thread.pid, thread.tid] }.map do |thread|
        ThreadRow.new(name: @naming.thread(thread), held: held(thread), waited: thread.waited, caused: thread.caused,
          activity_strip: thread.activity_strip, history: thread.history, process_number: thread.process_number)
      end
      Section.new(title: "Threads", rows:, total: @data.threads.size)
    end

    # The time that the activity strips cover.
    def time_range
      began = @data.processes.map(&:began).min || 0
      began = 0 if began < NEGLIGIBLE_START * @data.duration
      began..(began + @data.duration)
    end

    # Nil where it would not be sound.
    def prediction = @data.prediction&.then { |sound| PredictionView.new(sound) }

    def findings
      rows = Findings.new(@data, @evidence).to_a
      Section.new(title: "What to do", rows:, total: rows.size)
    end

    private

    def other_problems? = @bottlenecks.to_a.any?(&:contention) || alerted_locks.any?

    def alerted_part = @data.alerts.first&.part&.then { |part| part if %i[gvl lock pool].include?(part) }

    def alerted_locks = @data.locks.select { |lock| @data.alerts.any? { |alert| alert.contention&.name == lock.name } }

    def limit(section) = @top || DEFAULT_ROWS.fetch(section)

    def scope
      versions = @data.processes.filter_map { |process| process.metadata[:ruby_version] }.uniq
      runs = " over #{Units.count(@data.runs.size)} separate runs" if @data.runs.size > 1
      processes = " in #{Units.count(process_count)} processes" if process_count > 1
      ruby = ", Ruby #{versions.join(" and ")}" if versions.any?
      "#{Units.time(@data.duration)}#{runs}, #{Units.counted(@data.threads.size, "thread")}#{processes}#{ruby}"
    end

    # One process may have several rows: one for each dump, or from before and after an `exec`.
    def process_count
      @data.processes.uniq do |process|
        [process.metadata[:original_pid] || process.pid, process.metadata.values_at(:host, :boot_id, :pid_namespace)]
      end.size
    end

    def busy
      gc_time = @evidence.working_processes.sum(&:gc)
      gc = ", including #{Units.percent(gc_time, @evidence.traced)} in GC" if gc_time.positive?
      idle = @data.processes.size - @evidence.working_processes.size
      "#{Units.percent(@evidence.held, @evidence.traced)} of the time#{gc}#{", leaving out #{idle} idle" if idle.positive?}"
    end

    def waiting
      waiter = @evidence.longest_waiter
      return "none" if waiter.nil? || @data.waited.zero?

      longest = Units.time(@evidence.longest_wait)
      longest += " so far" if waiter.open_wait > @evidence.longest_ended_wait(waiter)
      "#{Units.time(@data.waited)} #{other_problems? ? "for the GVL" : "over all threads"}; the longest wait was #{longest} (#{@naming.thread(waiter)})"
    end

    def culprits
      rows = @data.blame.reject { |row| row.kind == :descheduled }
      return rows if @top
      return [] unless @evidence.problem? # Naming culprits would only mislead.

      rows.take_while { |row| row.caused >= NEGLIGIBLE_SHARE * rows.fetch(0).caused }
    end

    def notable_kinds(row) = row.kinds.select { |_, caused| caused >= NOTABLE_KIND * row.caused }.keys

    # Takes by turns from the hogs and from the victims, and keeps the report's order.
    def notable_spans
      holders = [*@data.locks, @data.queue].compact.flat_map(&:holders).group_by(&:span)
      hogs = worst_spans { |span| span.caused + holders.fetch(span.name, []).sum(&:caused) }
      victims = worst_spans { |span| span.waited + span.lock_waited + span.queued }
      chosen = [hogs, victims].transpose.flatten.map(&:name).uniq.first(limit(:spans)).to_set
      @data.spans.select { |span| chosen.include?(span.name) }
    end

    def worst_spans = @data.spans.sort_by.with_index { |span, index| [-yield(span), index] }.first(limit(:spans))

    # Takes by turns from the threads that caused the most waiting and from those that waited the most.
    def notable_threads
      causing = @data.threads.max_by(limit(:threads)) { |thread| [thread.caused, held(thread)] }
      waiting = @data.threads.max_by(limit(:threads)) { |thread| [thread.waited, held(thread)] }
      [causing, waiting].transpose.flatten.uniq(&:object_id).first(limit(:threads))
    end

    def held(thread) = thread.states.slice(:running, :gc).each_value.sum(&:sum)
  end
end
