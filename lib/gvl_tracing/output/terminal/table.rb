# frozen_string_literal: true

require_relative "short_names"

module GvlTracing
  module Terminal
    # Lays out rows of plain Strings under their labels. Where they are too wide for a terminal, the widest texts are
    # shortened; numbers and locations never are. Every cell is made printable here.
    class Table
      GAP = "  "
      NARROWEST_TEXT = 8
      # A location moves below its row rather than squeeze other texts to less than this.
      READABLE_TEXT = 24

      # `type` is :number (to the right), :word (never cut), :name (cut in its middle), :path (cut at its start) or
      # :location (a "file:line", which must be whole to be clicked). `cells` begins with the label.
      Column = Data.define(:type, :cells)

      class Column
        def width = cells.map { |cell| Terminal.width(cell) }.max || 0

        def shortens? = type == :name || type == :path

        def shortened(columns)
          short = ShortNames.of(cells, columns, type)
          Column.new(type:, cells: cells.map { |cell| short.fetch(cell) })
        end

        def padded
          columns = width
          cells.map do |cell|
            padding = " " * (columns - Terminal.width(cell))
            (type == :number) ? padding + cell : cell + padding
          end
        end
      end

      # `columns` maps labels to types.
      def initialize(columns, rows, palette)
        @columns = columns.each_with_index.map do |(label, type), index|
          Column.new(type:, cells: [label, *rows.map { |row| Terminal.printable(row.fetch(index)) }])
        end
        @palette = palette
      end

      def width = width_of(@columns.map(&:width))

      # The labels, then the rows. `within` is the width to keep to on a terminal.
      def lines(within: nil) = blocks(within:).flatten

      # The same, with an Array of lines for the labels and for each row. A row has several if its location moved.
      def blocks(within: nil)
        within = nil unless @palette.terminal?
        below = (within && crowded?(within)) ? @columns.select { |column| column.type == :location } : []
        beside = within ? narrowed(@columns - below, within) : @columns
        labels, *rows = beside.map(&:padded).transpose.map { |cells| cells.join(GAP).rstrip }
        blocks = rows.map.with_index(1) { |row, index| [row, *lines_below(below, index)] }
        [[@palette.paint(labels.to_s, :dim)], *blocks]
      end

      private

      def width_of(widths) = widths.sum + GAP.size * (widths.size - 1)

      def crowded?(within)
        width_of(@columns.map { |column| column.shortens? ? [column.width, READABLE_TEXT].min : column.width }) > within
      end

      def lines_below(columns, index)
        locations = columns.map { |column| column.cells.fetch(index) } - ["", "-"]
        locations.map { |location| "#{GAP}at #{location}" }
      end

      def narrowed(columns, within)
        widths = columns.map(&:width)
        texts = columns.each_index.select { |index| columns.fetch(index).shortens? }
        (width_of(widths) - within).times do
          widest = texts.max_by { |index| widths.fetch(index) }
          break unless widest && widths.fetch(widest) > NARROWEST_TEXT

          widths[widest] -= 1
        end
        columns.map.with_index { |column, index| column.shortens? ? column.shortened(widths.fetch(index)) : column }
      end
    end
  end
end
