# frozen_string_literal: true

require_relative "terminal/table"
require_relative "../support/units"
require_relative "../report/naming"

module GvlTracing
  class Report
    # What `--by` prints: a row of figures for each group, or its distribution in powers of two.
    class GroupsText
      Units = Terminal::Units

      DEFAULT_TOP = 20
      BAR_COLUMNS = 40
      TIMES = %i[sum avg min max p50 p99].freeze
      NONE = "-"

      # The table is made to fit `io` if that is a terminal.
      def initialize(data, io:, top:)
        @data = data
        @palette = Terminal::Palette.for(io)
        @columns = Terminal.columns(io)
        @groups = data.groups.first(top || DEFAULT_TOP)
        @naming = Naming.new(data)
      end

      # A line of code is of no use once cut, so where it does not fit it goes below its row, as a stack does.
      def table
        in_row = @data.by - [:stack]
        in_row -= [:line] if @columns&.<(table_by(in_row).width)
        head, *rows = table_by(in_row).lines(within: @columns)
        finish([head.to_s, *@groups.zip(rows).flat_map { |group, row| [row.to_s, *below(group, @data.by - in_row)] }])
      end

      def histograms = finish(@groups.flat_map { |group| ["", title(group), *below(group, @data.by & [:stack]), *histogram(group.slices)] }.drop(1))

      private

      def table_by(dimensions)
        columns = dimensions.to_h { |dimension| [dimension.name, :name] }.merge(["count", *TIMES.map(&:name), "per s"].to_h { |name| [name, :figure] })
        Terminal::Table.new(columns, @groups.map { |group| dimensions.map { |dimension| part(group, dimension) } + figures(group) }, @palette)
      end

      def part(group, dimension)
        value = group.key[dimension]
        value.is_a?(ReportData::ThreadRow) ? @naming.thread(value) : (value || NONE).to_s
      end

      def figures(group)
        [Units.count(group.slices.count), *TIMES.map { |figure| Units.time(group.slices.public_send(figure)) }, Units.number(group.rate)]
      end

      def below(group, dimensions)
        lines = dimensions.flat_map { |dimension| (dimension == :stack) ? stack(group.key[:stack]) : Array(group.key[dimension]) }
        lines.map { |line| "    #{Terminal.printable(line)}" }
      end

      def stack(frames)
        return Array(frames) unless frames.is_a?(Array)
        return ["(no stack)"] if frames.empty?

        frames.chunk_while { |a, b| a == b }.map { |calls| "#{@naming.frame(calls.first)}#{" (#{calls.size} times)" if calls.size > 1}" }
      end

      def title(group)
        name = (@data.by - [:stack]).map { |dimension| "#{dimension} #{part(group, dimension)}" }.join(", ")
        slices = group.slices
        totals = "#{Units.counted(slices.count, "slice")}, #{Units.time(slices.sum)}, p50 #{Units.time(slices.p50)}, p99 #{Units.time(slices.p99)}"
        name.empty? ? totals : "#{@palette.paint(Terminal.printable(name), :bold)}: #{totals}"
      end

      # Empty buckets in a row share one line.
      def histogram(slices)
        tallest = slices.histogram.map(&:last).max || 0
        rows = slices.histogram.chunk_while { |a, b| a.last.zero? && b.last.zero? }.map do |buckets|
          from, count = buckets.fetch(0)
          [Units.time(from), Units.time([2 * buckets.fetch(-1).first, 1].max), Units.count(count), Units.bar(count, tallest, BAR_COLUMNS)]
        end
        Terminal::Table.new({"from" => :figure, "below" => :figure, "count" => :figure, "" => :word}, rows, @palette).lines.map { |line| "  #{line}" }
      end

      # A table alone would hide that it rests on part of the truth.
      def finish(lines)
        hidden = @data.groups.size - @groups.size
        notes = Findings.of(@data).select { |finding| %w[lost_events cut_short folded].include?(finding.kind) }.map(&:message)
        notes.unshift("#{Units.counted(hidden, "smaller group")} not shown; --top N shows more.") if hidden.positive?
        [*lines, *("" if notes.any?), *notes].map { |line| "#{line}\n" }.join
      end
    end
    private_constant :GroupsText
  end
end
