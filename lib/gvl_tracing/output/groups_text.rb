# frozen_string_literal: true

require_relative "../report/findings"
require_relative "terminal/table"

module GvlTracing
  # What `--by` prints: a row of statistics for each group, or its distribution in powers of two.
  class GroupsText
    DEFAULT_TOP = 20
    BAR_COLUMNS = 40
    TIMES = %w[sum avg min max p50 p99].freeze
    STATISTICS = ["count", *TIMES, "per s"].to_h { |label| [label, :number] }.freeze
    HISTOGRAM_COLUMNS = {"from" => :number, "below" => :number, "count" => :number, "" => :word}.freeze
    # As a kind of hold, `c_call` means the opposite: a call that kept the GVL.
    REASON_WORDS = {"c_call" => "C code without GVL"}.freeze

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
      labels, *rows = table_by(in_row).lines(within: @columns)
      body = @groups.zip(rows).flat_map { |group, row| [row.to_s, *below(group, @data.by - in_row)] }
      with_notes([labels.to_s, *body])
    end

    def histograms
      lines = @groups.flat_map { ["", title(_1), *below(_1, @data.by & [:stack]), *histogram(_1.slices)] }
      with_notes(lines.drop(1))
    end

    private

    def table_by(dimensions)
      rows = @groups.map do |group|
        key = dimensions.map { |dimension| part(group, dimension) }
        times = TIMES.map { |name| Units.time(group.slices.public_send(name)) }
        [*key, Units.count(group.slices.count), *times, Units.number(group.rate)]
      end
      Terminal::Table.new(dimensions.to_h { |dimension| [dimension.name, :name] }.merge(STATISTICS), rows, @palette)
    end

    def part(group, dimension)
      value = group.key[dimension]
      value = REASON_WORDS.fetch(value, value) if dimension == :reason
      value.is_a?(ReportData::ThreadRow) ? @naming.thread(value) : (value || "-").to_s
    end

    def below(group, dimensions)
      lines = group.key.slice(*dimensions).flat_map { |name, value| (name == :stack) ? stack(value) : value }
      lines.compact.map { |line| "    #{Terminal.printable(line)}" }
    end

    def stack(frames)
      return Array(frames) unless frames.is_a?(Array)
      return ["(no stack)"] if frames.empty?

      frames.chunk_while { |a, b| a == b }.map do |calls|
        frame = calls.first
        place = " at #{frame.path}#{":#{frame.line}" if frame.line.positive?}" unless frame.path.empty?
        "#{frame.method_name}#{place}#{" (#{calls.size} times)" if calls.size > 1}"
      end
    end

    def title(group)
      name = (@data.by - [:stack]).map { |dimension| "#{dimension} #{part(group, dimension)}" }.join(", ")
      sum, p50, p99 = [group.slices.sum, group.slices.p50, group.slices.p99].map { |time| Units.time(time) }
      totals = "#{Units.counted(group.slices.count, "slice")}, #{sum}, p50 #{p50}, p99 #{p99}"
      name.empty? ? totals : "#{@palette.paint(Terminal.printable(name), :bold)}: #{totals}"
    end

    # Consecutive empty buckets share one line.
    def histogram(slices)
      tallest = slices.histogram.map { |bucket| bucket[:count] }.max || 0
      rows = slices.histogram.chunk_while { |a, b| a[:count].zero? && b[:count].zero? }.map do |buckets|
        from, count = buckets.fetch(0)[:from], buckets.fetch(0)[:count]
        to = [2 * buckets.fetch(-1)[:from], 1].max
        [Units.time(from), Units.time(to), Units.count(count), Terminal.bar(count, tallest, BAR_COLUMNS)]
      end
      Terminal::Table.new(HISTOGRAM_COLUMNS, rows, @palette).lines.map { |line| "  #{line}" }
    end

    def with_notes(lines)
      hidden = @data.groups.size - @groups.size
      notes = Findings.new(@data).caveats.map(&:message)
      notes.unshift("#{Units.counted(hidden, "smaller group")} not shown; --top N shows more.") if hidden.positive?
      [*lines, *("" if notes.any?), *notes].map { |line| "#{line}\n" }.join
    end
  end
end
