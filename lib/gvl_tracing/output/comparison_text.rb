# frozen_string_literal: true

require_relative "terminal/table"
require_relative "../support/units"

module GvlTracing
  class Comparison
    # What `diff` prints.
    class Text
      Units = Terminal::Units

      INDENT = "  "
      WIDTH = Terminal::COLUMNS - INDENT.size
      DEFAULT_TOP = 5
      LABELS = {waited: "waited", caused: "caused", total: "took"}.freeze

      def initialize(comparison, io:, top:)
        @comparison = comparison
        @palette = Terminal::Palette.for(io)
        @top = top || DEFAULT_TOP
      end

      def to_s = [summary, spans, lines].compact.map { |section| "#{section.join("\n")}\n" }.join("\n")

      private

      def summary
        rows = {"before" => @comparison.before, "after" => @comparison.after}.map do |side, data|
          traced = data.processes.sum { |process| process.ended - process.began }
          [side, Units.time(data.duration), Units.percent(data.held, traced), Units.time(data.waited * 1e9 / data.recorded),
            Units.number(data.spans.sum(&:count) * 1e9 / data.recorded)]
        end
        [verdict, *table({"" => :word, "traced" => :figure, "GVL busy" => :figure, "waiting per s" => :figure, "spans per s" => :figure}, rows)]
      end

      def verdict
        return headline("no span ran #{Change::FEWEST_INSTANCES} times in both traces, so nothing can be tested", :yellow) unless @comparison.testable?

        significant = @comparison.spans.map { |span| span.changes.slice(*WAITING).values.select(&:significant?) }.reject(&:empty?)
        worse = significant.count { |changes| changes.any? { |change| change.difference.positive? } }
        better = significant.size - worse
        return headline("no significant change in waiting", :green) if significant.empty?

        counts = {"worse" => worse, "better" => better}.filter_map { |word, count| "#{word} in #{Units.counted(count, "span")}" if count.positive? }
        headline("waiting is significantly #{counts.join(", and ")}", worse.positive? ? :red : :green)
      end

      def headline(words, colour) = @palette.paint("Verdict: #{words}.", :bold, colour)

      def spans
        return if @comparison.spans.empty?

        rows = @comparison.spans.first(@top).flat_map { |span| span_rows(span) }
        columns = {"span" => :name, "count" => :figure, "" => :word, "before" => :figure, "after" => :figure, "change" => :figure, "evidence" => :word}
        [heading("Spans, per instance", @comparison.spans), *table(columns, rows)]
      end

      def span_rows(span)
        counts = [span.before, span.after].map { |row| Units.count(row&.count || 0) }.join(" → ")
        return [[span.name, counts, "", "", "", "", span.after ? "new" : "gone"]] if span.changes.empty?

        span.changes.each_with_index.map do |(figure, change), index|
          [*(index.zero? ? [span.name, counts] : ["", ""]), LABELS.fetch(figure), *movement(change.before.mean, change.after.mean), evidence(change)]
        end
      end

      def evidence(change)
        return "too few to tell" unless change.testable?
        return "within noise" unless change.significant?

        change.difference.positive? ? "significant: worse" : "significant: better"
      end

      def lines
        return if @comparison.lines.empty?

        groups = @comparison.lines.first(@top).group_by { |line| scale(line) }
        columns = {"before" => :figure, "after" => :figure, "change" => :figure, "kind" => :word, "where" => :path, "method" => :path}
        head, *rows = table(columns, groups.values.flatten.map { |line| line_cells(line) })
        body = groups.flat_map { |title, group| [INDENT + Terminal.fit(title, WIDTH), *rows.shift(group.size)] }
        ["#{heading("Waiting caused, by line", @comparison.lines)}; sampled, and not tested", head.to_s, *body]
      end

      def scale(line)
        span = line.row.span or return "Per second, outside spans:"
        (line.per == :span) ? "Per #{span}:" : "Per second, in #{span}:"
      end

      def line_cells(line) = [*movement(line.before, line.after), line.row.kind.name, line.row.site.location || "-", line.row.site.method_name || "-"]

      def movement(before, after)
        growth = before.zero? ? "new" : format("%+d%%", (100 * (after - before) / before).round)
        [Units.time(before), Units.time(after), (before == after) ? "0%" : growth]
      end

      def heading(title, all) = @palette.paint(title, :bold) + ((all.size > @top) ? " (#{@top} of #{Units.count(all.size)})" : "")

      def table(columns, rows) = Terminal::Table.new(columns, rows, @palette).lines(within: WIDTH).map { |line| INDENT + line }
    end
  end
end
