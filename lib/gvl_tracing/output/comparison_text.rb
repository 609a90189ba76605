# frozen_string_literal: true

require_relative "../report/evidence"
require_relative "terminal/table"

module GvlTracing
  # What `diff` prints.
  class ComparisonText
    INDENT = "  "
    WIDTH = Terminal::COLUMNS - INDENT.size
    DEFAULT_TOP = 5
    LABELS = {waited: "waited", caused: "caused", total: "took"}.freeze

    TRACE_COLUMNS = {"" => :word, "traced" => :number, "GVL busy" => :number, "waiting per s" => :number,
                     "spans per s" => :number}.freeze
    CHANGE_COLUMNS = {"before" => :number, "after" => :number, "change" => :number}.freeze
    SPAN_COLUMNS = {"span" => :name, "count" => :number, "" => :word}.merge(CHANGE_COLUMNS, "evidence" => :word).freeze
    LINE_COLUMNS = CHANGE_COLUMNS.merge("kind" => :word, "where" => :path, "method" => :path).freeze

    def initialize(comparison, io:, top:)
      @comparison = comparison
      @palette = Terminal::Palette.for(io)
      @top = top || DEFAULT_TOP
    end

    def to_s = [summary, spans, lines].compact.map { |section| "#{section.join("\n")}\n" }.join("\n")

    private

    def summary
      rows = {"before" => @comparison.before, "after" => @comparison.after}.map do |side, data|
        [side, Units.time(data.duration), Units.percent(data.held, Evidence.new(data).traced),
          Units.time(data.waited * 1e9 / data.recorded), Units.number(data.spans.sum(&:count) * 1e9 / data.recorded)]
      end
      words, colour = verdict
      [@palette.paint("Verdict: #{words}.", :bold, colour), *table(TRACE_COLUMNS, rows)]
    end

    def verdict
      untestable = "no span ran #{Comparison::FEWEST_INSTANCES} times in both traces, so nothing can be tested"
      return [untestable, :yellow] unless @comparison.testable?

      significant = @comparison.spans.map { |span| span.waiting.values.select(&:significant?) }.reject(&:empty?)
      return ["no significant change in waiting", :green] if significant.empty?

      worse = significant.count { |changes| changes.any? { |change| change.difference.positive? } }
      counts = {"worse" => worse, "better" => significant.size - worse}.select { |_, count| count.positive? }
      phrases = counts.map { |word, count| "#{word} in #{Units.counted(count, "span")}" }
      ["waiting is significantly #{phrases.join(", and ")}", worse.positive? ? :red : :green]
    end

    def spans
      return if @comparison.spans.empty?

      rows = @comparison.spans.first(@top).flat_map { |span| span_rows(span) }
      [@palette.title("Spans, per instance", @top, @comparison.spans.size), *table(SPAN_COLUMNS, rows)]
    end

    def span_rows(span)
      counts = [span.before, span.after].map { |row| Units.count(row&.count || 0) }.join(" → ")
      return [[span.name, counts, "", "", "", "", span.after ? "new" : "gone"]] if span.changes.empty?

      span.changes.each_with_index.map do |(metric, change), index|
        lead = index.zero? ? [span.name, counts] : ["", ""]
        [*lead, LABELS.fetch(metric), *change_cells(change.before.mean, change.after.mean), evidence(change)]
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
      labels, *rows = table(LINE_COLUMNS, groups.values.flatten.map { |line| line_cells(line) })
      body = groups.flat_map { |scale, group| [INDENT + Terminal.fit(scale, WIDTH), *rows.shift(group.size)] }
      title = @palette.title("Waiting caused, by line", @top, @comparison.lines.size)
      ["#{title}; sampled, and not tested", labels.to_s, *body]
    end

    def scale(line)
      span = line.row.span or return "Per second, outside spans:"
      (line.per == :span) ? "Per #{span}:" : "Per second, in #{span}:"
    end

    def line_cells(line)
      site = line.row.site
      [*change_cells(line.before, line.after), line.row.kind.name, site.location || "-", site.method_name || "-"]
    end

    def change_cells(before, after)
      growth = before.zero? ? "new" : format("%+d%%", (100 * (after - before) / before).round)
      [Units.time(before), Units.time(after), (before == after) ? "0%" : growth]
    end

    def table(columns, rows) = Terminal::Table.new(columns, rows, @palette).lines(within: WIDTH).map { INDENT + _1 }
  end
end
