# frozen_string_literal: true

module GvlTracing
  class Comparison
    # Blame for one place in two traces, in nanoseconds per instance of its span or, outside any span, per second.
    LineChange = Data.define(:row, :per, :before, :after)

    class LineChange
      def difference = after - before
    end

    # Matches the blame rows of two traces, and lists them by how much they changed.
    class Lines
      def initialize(before, after)
        @before, @after = before, after
        @counts = [before, after].to_h { |data| [data, data.spans.to_h { |span| [span.name, span.count] }] }
      end

      # Edits move lines, so what finds no partner on its line looks for one in the same file and method.
      def to_a
        same_line, rest_before, rest_after = pair(@before.blame, @after.blame) { |row| Blame.culprit_of(row) }
        moved, gone, added = pair(rest_before, rest_after) do |row|
          [row.span, row.kind, row.site.location&.sub(/:\d+\z/, ""), row.site.method_name]
        end
        changes = (same_line + moved).map { |old, new| line_change(new, old, new) } +
          gone.map { |old| line_change(old, old, nil) } + added.map { |new| line_change(new, nil, new) }
        changes.sort_by.with_index { |line, index| [-weight(line), index] }
      end

      private

      def weight(line) = line.difference.abs * divisor(@after, line.row, line.per)

      # The pairs, and what is left of each side.
      def pair(olds, news, &key)
        unpaired = olds.group_by(&key)
        paired, added = news.map { |new| [unpaired[key.call(new)]&.shift, new] }.partition(&:first)
        [paired, unpaired.values.flatten, added.filter_map(&:last)]
      end

      def line_change(row, old, new)
        per = (@counts.each_value.all? { |counts| counts.fetch(row.span, 0).positive? }) ? :span : :second
        LineChange.new(row:, per:, before: scaled(@before, old, per), after: scaled(@after, new, per))
      end

      def scaled(data, row, per) = row ? row.caused / divisor(data, row, per) : 0.0

      def divisor(data, row, per) = (per == :span) ? @counts.fetch(data).fetch(row.span).to_f : data.recorded / 1e9
    end
  end
end
