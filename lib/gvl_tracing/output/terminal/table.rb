# frozen_string_literal: true

require_relative "../../support/terminal"

module GvlTracing
  module Terminal
    # Lays out rows of plain Strings under their labels. Where they are too wide, the widest texts are cut; numbers
    # never are. Every cell is made printable here.
    class Table
      GAP = "  "
      NARROWEST_TEXT = 8

      # `type` is :number (to the right), :word (never cut), :name (cut at its end) or :path (cut at its start).
      Column = Struct.new(:label, :type, :width)

      # `columns` maps labels to types.
      def initialize(columns, rows, palette)
        @rows = rows.map { |row| row.map { |cell| Terminal.printable(cell) } }
        @columns = columns.each_with_index.map do |(label, type), index|
          cells = [label, *@rows.map { |row| row.fetch(index) }]
          Column.new(label, type, cells.map { |cell| Terminal.width(cell) }.max)
        end
        @palette = palette
      end

      def width = @columns.sum(&:width) + GAP.size * (@columns.size - 1)

      # The labels, then a line for each row.
      def lines(within: nil)
        narrow_to(within) if within
        [@palette.paint(line(@columns.map(&:label)), :dim), *@rows.map { |row| line(row) }]
      end

      private

      def narrow_to(within)
        texts = @columns.select { |column| %i[name path].include?(column.type) }
        (width - within).times do
          widest = texts.max_by(&:width)
          break unless widest && widest.width > NARROWEST_TEXT

          widest.width -= 1
        end
      end

      def line(cells)
        @columns.zip(cells).map do |column, cell|
          text = Terminal.fit(cell.to_s, column.width, column.type)
          padding = " " * [column.width - Terminal.width(text), 0].max
          (column.type == :number) ? padding + text : text + padding
        end.join(GAP).rstrip
      end
    end
  end
end
