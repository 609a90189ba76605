# frozen_string_literal: true

require_relative "terminal/table"
require_relative "../support/units"
require_relative "../report/naming"

module GvlTracing
  class Report
    # The culprits of the first screen: one line for each or, where names are long, two.
    class BlameTable
      Units = Terminal::Units

      CODE_COLUMNS = {"caused" => :figure, "share" => :figure, "kind" => :word, "where" => :path, "method" => :path}.freeze
      CONTEXT_COLUMNS = {"span" => :name, "thread" => :name}.freeze

      def initialize(data, rows, palette)
        @data, @rows, @palette = data, rows, palette
        @naming = Naming.new(data)
      end

      def lines(width)
        whole = table(CODE_COLUMNS.merge(CONTEXT_COLUMNS), @rows.map { |row| code(row) + context(row) })
        ((whole.width <= width) ? whole.lines : on_two_lines(width)) + Terminal.wrap(notes, width).map { |line| @palette.paint(line, :dim) }
      end

      private

      def on_two_lines(width)
        head, *firsts = table(CODE_COLUMNS, @rows.map { |row| code(row) }).lines(within: width)
        margin = table(CODE_COLUMNS.first(3).to_h, @rows.map { |row| code(row).first(3) }).width + Terminal::Table::GAP.size
        seconds = @rows.map do |row|
          parts = CONTEXT_COLUMNS.keys.zip(context(row)).filter_map { |label, name| "#{label} #{name}" unless name == "" }
          " " * margin + Terminal.fit(parts.join(", "), width - margin)
        end
        [head.to_s, *firsts.zip(seconds).flatten]
      end

      def code(row)
        ["#{"~" if row.estimated}#{Units.time(row.caused)}", Units.percent(row.caused, @data.waited), row.kind.name, row.site.location.to_s, row.site.method_name.to_s]
      end

      def context(row) = [row.span.to_s, "#{@naming.thread(row.threads.fetch(0))}#{" +#{row.threads.size - 1}" if row.threads.size > 1}"]

      def notes
        [
          ("~ is estimated from samples." if @rows.any?(&:estimated)),
          ("#{Units.percent(@data.unattributed, @data.waited)} of the waiting had no holder to blame." if 100 * @data.unattributed >= @data.waited),
          @rows.fetch(0).site.noticed_at&.then { |place| "The JIT hides the first row's line: it is at or before #{place}." }
        ].compact.join(" ")
      end

      # Without the columns that are empty.
      def table(columns, cells)
        used = columns.to_a.zip(cells.transpose).reject { |_, column| column&.all?(&:empty?) }
        Terminal::Table.new(used.to_h(&:first), used.filter_map(&:last).transpose, @palette)
      end
    end
    private_constant :BlameTable
  end
end
