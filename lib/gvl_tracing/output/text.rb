# frozen_string_literal: true

require_relative "terminal/table"
require_relative "../support/units"
require_relative "blame_table"
require_relative "../report/evidence"
require_relative "activity_strips"
require_relative "../report/naming"

module GvlTracing
  class Report
    # The first screen: the verdict, the culprits, the spans, the threads and the advice.
    class Text
      Units = Terminal::Units

      INDENT = "  "
      WIDTH = Terminal::COLUMNS - INDENT.size
      ROWS = {blame: 4, spans: 3, threads: 6}.freeze
      GAUGE_COLUMNS = 20
      VERDICTS = {
        contended: ["threads are held up waiting for the GVL", :red],
        stalls: ["the GVL is mostly free, but now and then it stalls threads", :yellow],
        fine: ["the GVL is not your problem", :green],
        unclear: ["this trace cannot tell whether the GVL is a problem", :yellow]
      }.freeze

      # `io` is where the text will go. `top` is the number of rows in each table; by default, what suits one screen.
      def initialize(data, io: nil, top: nil)
        @data, @top = data, top
        @palette = Terminal::Palette.for(io)
        @evidence = Evidence.new(data)
        @naming = Naming.new(data)
      end

      def to_s = [summary, blame, spans, threads, findings].compact.map { |lines| "#{lines.join("\n")}\n" }.join("\n")

      private

      def summary
        words, colour = VERDICTS.fetch(@evidence.verdict)
        facts = {"Traced" => scope, "GVL busy" => busy, "Waiting" => waiting}
        section(@palette.paint("Verdict#{", up to the cut" unless @data.complete}: #{words}.", :bold, colour), facts.map { |label, fact| Terminal.fit(label.ljust(10) + fact, WIDTH) })
      end

      def scope
        versions = @data.processes.filter_map { |process| process.metadata[:ruby_version] }.uniq
        processes = " in #{Units.count(process_count)} processes" if process_count > 1
        runs = " over #{Units.count(@data.runs.size)} separate runs" if @data.runs.size > 1
        "#{Units.time(@data.duration)}#{runs}, #{Units.counted(@data.threads.size, "thread")}#{processes}#{", Ruby #{versions.join(" and ")}" if versions.any?}"
      end

      # One process may have several rows: one for each dump, or from before and after an `exec`.
      def process_count
        @data.processes.uniq { |process| [process.metadata[:original_pid] || process.pid, process.metadata.values_at(:host, :boot_id, :pid_namespace)] }.size
      end

      def busy
        gauge = Units.bar(@data.held, @evidence.traced, GAUGE_COLUMNS).ljust(GAUGE_COLUMNS, "·")
        gc = ", including #{Units.percent(@data.gc, @evidence.traced)} in GC" if @data.gc.positive?
        "#{gauge} #{Units.percent(@data.held, @evidence.traced)} of the time#{gc}"
      end

      def waiting
        waiter = @evidence.longest_waiter
        return "none" if waiter.nil? || @data.waited.zero?

        longest = Units.time(@evidence.longest_wait)
        longest += " so far" if waiter.open_wait > @evidence.longest_ended_wait(waiter)
        "#{Units.time(@data.waited)} over all threads; the longest wait was #{longest} (#{@naming.thread(waiter)})"
      end

      # Where the GVL is no problem, naming culprits would only mislead.
      def blame
        return if @data.blame.empty? || !(@evidence.problem? || @top)

        all = @top ? @data.blame : @data.blame.take_while { |row| 100 * row.caused >= @data.blame.fetch(0).caused }
        rows = all.first(limit(:blame))
        section(heading("Who made them wait", rows, all), BlameTable.new(@data, rows, @palette).lines(WIDTH))
      end

      def spans
        return if @data.spans.empty?

        rows = @data.spans.first(limit(:spans))
        columns = {"name" => :name}.merge(%w[count average total running gc waited caused].to_h { |name| [name, :figure] })
        cells = rows.map do |span|
          times = [span.total / [span.count, 1].max, span.total, span.running, span.gc, span.waited, span.caused]
          [span.name, Units.count(span.count), *times.map { |time| Units.time(time) }]
        end
        section(heading("Spans", rows, @data.spans), table(columns, cells))
      end

      def threads
        rows = notable_threads
        return if rows.empty?

        lanes = Lanes.new(@palette)
        columns = {"name" => :name, "held" => :figure, "waited" => :figure, "caused" => :figure}
        head, *body = table(columns, rows.map { |thread| thread_cells(thread) }, within: WIDTH - Lanes::COLUMNS - INDENT.size)
        lines = body.zip(rows).map { |figures, thread| figures + INDENT + lanes.draw(thread&.activity_strip) }
        section("#{heading("Threads", rows, @data.threads)}   #{lanes.legend}", ["#{head}#{INDENT}#{axis}", *lines])
      end

      # The worst culprits and the worst sufferers by turns, in order of appearance.
      def notable_threads
        ranked = %i[caused waited].map { |figure| @data.threads.max_by(limit(:threads)) { |thread| [thread.public_send(figure), held(thread)] } }
        ranked.transpose.flatten.uniq(&:object_id).first(limit(:threads)).sort_by { |thread| [thread.pid, thread.tid] }
      end

      def thread_cells(thread) = [@naming.thread(thread), *[held(thread), thread.waited, thread.caused].map { |time| Units.time(time) }]

      def held(thread) = thread.states.slice(:running, :gc).each_value.sum(&:sum)

      def axis
        began = @data.processes.map(&:began).min || 0
        began = 0 if 20 * began < @data.duration # A trace begins a moment after its origin.
        left = Units.time(began)
        @palette.paint(left + Units.time(began + @data.duration).rjust(Lanes::COLUMNS - left.size), :dim)
      end

      def findings
        found = Findings.of(@data)
        return if found.empty?

        lines = found.flat_map { |finding| hanging("• ", finding.message) + hanging("  → ", finding.advice) }
        section(@palette.paint("What to do", :bold), lines)
      end

      def hanging(mark, text)
        Terminal.wrap(text, WIDTH - mark.size).map.with_index { |line, index| (index.zero? ? mark : " " * mark.size) + line }
      end

      def limit(table) = @top || ROWS.fetch(table)

      def heading(title, shown, all)
        count = " (#{shown.size} of #{Units.count(all.size)})" if shown.size < all.size
        @palette.paint(title, :bold) + count.to_s
      end

      def section(title, lines) = [title, *lines.map { |line| (INDENT + line).rstrip }]

      def table(columns, rows, within: WIDTH) = Terminal::Table.new(columns, rows, @palette).lines(within:)
    end
    private_constant :Text
  end
end
