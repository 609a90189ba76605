# frozen_string_literal: true

require_relative "../prediction/prediction_view"
require_relative "terminal/table"

module GvlTracing
  # Lays out a PredictionView for a terminal.
  class PredictionText
    INDENT = "  "
    WIDTH = Terminal::COLUMNS - INDENT.size
    BAR_COLUMNS = 20
    LONGEST_BAR = 3 # Times the present p99, so that one bad setting does not flatten the rest.

    def self.of_obstacle(obstacle) = "#{Terminal.wrap("No prediction. #{obstacle.text}", Terminal::COLUMNS).join("\n")}\n"

    def initialize(view, io: nil)
      @view = view
      @palette = Terminal::Palette.for(io)
    end

    def to_s
      notes = Terminal.wrap(@view.notes.join(" "), Terminal::COLUMNS).map { |line| @palette.paint(line, :dim) }
      check = ["Recorded  #{@view.recorded}", "Replayed  #{@view.replayed}"]
      [answer, indented(check), indented(settings), spans, notes].reject(&:empty?).map { |lines| "#{lines.join("\n")}\n" }.join("\n")
    end

    private

    def indented(lines) = lines.map { |line| (INDENT + line).rstrip }

    def answer
      first, *rest = @view.sentences.map { |sentence| Terminal.wrap(Terminal.printable(sentence), Terminal::COLUMNS) }
      [*first&.map { |line| @palette.paint(line, :bold) }, *rest.flatten]
    end

    def settings
      rows = @view.rows
      longest = rows.filter_map(&:p99).max.to_i
      longest = [longest, *rows.select(&:current).filter_map(&:p99).map { _1 * LONGEST_BAR }].min.to_i
      cells = rows.map { |row| [*row.cells, bar(row.p99, longest), mark(row)] }
      Terminal::Table.new(@view.columns.to_h { [_1, :number] }.merge("p99 " => :word, "" => :word), cells, @palette).lines
    end

    def bar(p99, longest)
      return "" unless p99

      (p99 > longest) ? "#{Terminal.bar(longest, longest, BAR_COLUMNS - 1)}…" : Terminal.bar(p99, longest, BAR_COLUMNS)
    end

    def mark(row) = [("now" if row.current), ("best" if row.recommended && @view.rows.size > 2)].compact.join(", ")

    def spans
      title = @view.spans_title or return []
      columns = PredictionView::SPAN_COLUMNS.to_h { |label| [label, (label == "span") ? :name : :number] }
      [@palette.paint(Terminal.printable(title), :bold), *indented(Terminal::Table.new(columns, @view.span_rows, @palette).lines(within: WIDTH))]
    end
  end
end
