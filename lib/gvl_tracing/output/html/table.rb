# frozen_string_literal: true

require_relative "elements"

module GvlTracing
  module HTML
    # A table that the script can sort and filter, and whose rows may open. Each row is a `tbody` with an address.
    class Table
      include Elements

      # `value` is what it sorts by, if not by its text.
      Cell = Data.define(:content, :value)

      class << self
        def cell(*content, value: nil) = Cell.new(content:, value:)

        def time(nanoseconds, estimated: false) = cell("#{"~" if estimated}#{Units.time(nanoseconds)}", value: nanoseconds)
      end

      # `columns` maps each label to the CSS class of its cells. `id` names the table in the page's address.
      def initialize(id, columns)
        @id, @columns, @rows = id, columns, []
      end

      # The first cell is the row's heading. `detail` is what the row opens into.
      def add(id, heading, *cells, detail: nil)
        @rows << tag(:tbody, tag(:tr, row_heading(id, heading, detail), other_cells(cells)),
          detail && tag(:tr, tag(:td, detail, colspan: @columns.size), class: "detail"), id:)
      end

      def markup
        labels = @columns.map { |label, style| tag(:th, label, scope: "col", class: style) }
        tag(:table, tag(:thead, tag(:tr, labels)), @rows, data_table: @id)
      end

      private

      def row_heading(id, cell, detail)
        content = detail ? tag(:a, cell.content, href: "##{id}", class: "opener") : cell.content
        tag(:th, content, scope: "row", class: @columns.values.first)
      end

      def other_cells(cells)
        @columns.drop(1).each_with_index.map do |(label, style), index|
          cell = cells.fetch(index)
          tag(:td, cell.content, class: style, data_label: label, data_value: cell.value)
        end
      end
    end
  end
end
