# frozen_string_literal: true

require_relative "../report/comparison/verdict"
require_relative "../report/evidence"
require_relative "terminal/table"

module GvlTracing
  # What `diff` prints.
  class ComparisonText
    INDENT = "  "
    DEFAULT_TOP = 5
    LABELS = {waited: "waited", caused: "caused", total: "took", queued: "queued", lock_waited: "locks"}.freeze
    COLOURS = {worse: :red, unclear: :yellow, better: :green, same: :green}.freeze

    TRACE_COLUMNS = {"" => :word, "traced" => :number, "GVL busy" => :number, "waiting per s" => :number,
                     "spans per s" => :number}.freeze
    CHANGE_COLUMNS = {"before" => :number, "after" => :number, "change" => :number}.freeze
    SPAN_COLUMNS = {"span" => :name, "count" => :number, "" => :word}.merge(CHANGE_COLUMNS, "evidence" => :word).freeze
    LINE_COLUMNS = CHANGE_COLUMNS.merge("kind" => :word, "where" => :location, "method" => :path).freeze

    def initialize(comparison, io:, top:)
      @comparison = comparison
      @palette = Terminal::Palette.for(io)
      @width = (Terminal.columns(io) || Terminal::COLUMNS) - INDENT.size
      @top = top || DEFAULT_TOP
    end

    def to_s = [summary, spans, lines].compact.map { |section| "#{section.join("\n")}\n" }.join("\n")

    private

    def summary
      rows = {"before" => @comparison.before, "after" => @comparison.after}.map do |side, data|
        [side, Units.time(data.duration), Units.percent(data.held, Evidence.new(data).traced),
          Units.time(data.waited * 1e9 / data.recorded), Units.number(data.spans.sum(&:count) * 1e9 / data.recorded)]
      end
      verdict = Comparison::Verdict.new(@comparison)
      headline = @palette.paint("Verdict: #{Terminal.printable(verdict.text)}.", :bold, COLOURS.fetch(verdict.kind))
      [headline, verdict.note&.then { |note| INDENT + note }, *table(TRACE_COLUMNS, rows).flatten].compact
    end

    def spans
      return if @comparison.spans.empty?

      rows = @comparison.spans.first(@top).flat_map { |span| span_rows(span) }
      [@palette.title("Spans, per instance", @top, @comparison.spans.size), *table(SPAN_COLUMNS, rows).flatten]
    end

    def span_rows(span)
      counts = [span.before, span.after].map { |row| Units.count(row&.count || 0) }.join(" → ")
      return [[span.name, counts, *unmatched_cells(span)]] if span.changes.empty?

      shown = span.changes.reject { |metric, change| metric == :lock_waited && change.always_zero? }
      shown.each_with_index.map do |(metric, change), index|
        lead = index.zero? ? [span.name, counts] : ["", ""]
        [*lead, LABELS.fetch(metric), *change_cells(change.before.mean, change.after.mean), evidence(change)]
      end
    end

    def unmatched_cells(span)
      hog = @comparison.new_hog(span.name) or return ["", "", "", "", span.after ? "new" : "gone"]

      [LABELS.fetch(hog.metric), "", Units.time(hog.change.after.mean), "", "new: worse"]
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
      body = groups.flat_map { |scale, group| [INDENT + Terminal.printable(scale), *rows.shift(group.size).flatten] }
      title = @palette.title("Waiting caused, by line", @top, @comparison.lines.size)
      ["#{title}; sampled, and not tested", *labels, *body]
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

    def table(columns, rows)
      Terminal::Table.new(columns, rows, @palette).blocks(within: @width).map { |lines| lines.map { INDENT + _1 } }
    end
  end
end
