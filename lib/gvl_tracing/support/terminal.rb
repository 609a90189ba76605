# frozen_string_literal: true

require_relative "units"
require_relative "utf8"

module GvlTracing
  # Makes text safe to show on a terminal, and fits it into columns.
  module Terminal
    COLUMNS = 100

    # Control characters, and those that reorder or break a line.
    UNPRINTABLE = /[\p{Cc}\u2028\u2029\u202A-\u202E\u2066-\u2069]/
    WIDE = /\p{Han}|\p{Hangul}|\p{Emoji_Presentation}|[\u3000-\u30FF\uFE0F\uFF01-\uFF60]/
    EIGHTHS = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"].freeze

    # How text may be shown where it is going. Colour only repeats what the text says, so nothing is lost without it.
    class Palette
      CODES = {bold: 1, dim: 2, red: 31, green: 32, yellow: 33, blue: 34}.freeze

      # Follows https://no-color.org.
      def self.for(io)
        terminal = io&.tty? || false
        new(terminal:, coloured: terminal && ENV["NO_COLOR"].to_s.empty? && ENV["TERM"] != "dumb")
      end

      def initialize(terminal:, coloured:)
        @terminal, @coloured = terminal, coloured
      end

      # Only a terminal has an edge. A pipe or a file gets every text whole, so that it can be searched.
      def terminal? = @terminal

      def paint(text, *styles)
        return text if !@coloured || styles.empty? || text.empty?

        "\e[#{CODES.fetch_values(*styles).join(";")}m#{text}\e[0m"
      end

      # A table's title, which says how many rows it shows unless it shows all.
      def title(text, shown, total) = "#{paint(text, :bold)}#{" (#{shown} of #{Units.count(total)})" if shown < total}"
    end

    class << self
      # Spells out whatever could steer the terminal, as in `\e`, and replaces invalid bytes.
      def printable(text)
        UTF8.of(text).gsub(UNPRINTABLE) { |character| character.dump[1..-2].to_s }
      end

      # JSON may hold DEL and the C1 controls as they are, and a terminal would obey them.
      def json(value)
        require "json"
        JSON.pretty_generate(value).gsub(UNPRINTABLE) { |found| (found == "\n") ? found : format("\\u%04x", found.ord) }
      end

      # nil for a pipe or a file.
      def columns(io)
        return unless io.tty?

        require "io/console"
        io.winsize.last.nonzero?
      end

      def width(text)
        return text.size if text.ascii_only?

        text.grapheme_clusters.sum { |cluster| cluster.match?(WIDE) ? 2 : 1 }
      end

      # Printable, and at most `columns` wide. A :name keeps its start, and a :path its end.
      def fit(text, columns, type = :name)
        text = printable(text)
        return text if width(text) <= columns

        (type == :path) ? "…#{tail(text, columns - 1)}" : "#{head(text, columns - 1)}…"
      end

      # The start of `text` that fits.
      def head(text, columns) = take(text.grapheme_clusters, columns).join

      # The end of `text` that fits.
      def tail(text, columns) = take(text.grapheme_clusters.reverse, columns).reverse.join

      # A bar of up to `columns`, which is never empty for a positive `part`.
      def bar(part, whole, columns)
        return "" unless part.positive? && whole.positive?

        full, rest = (8.0 * columns * part / whole).round.clamp(1, 8 * columns).divmod(8)
        "█" * full + EIGHTHS.fetch(rest)
      end

      # Printable lines, broken between words. A word that is wider than `columns` has a line to itself and stays whole,
      # since it is most likely a path.
      def wrap(text, columns)
        lines = []
        printable(text).split.each do |word|
          longer = "#{lines.last} #{word}"
          (lines.any? && width(longer) <= columns) ? lines[-1] = longer : lines << word
        end
        lines
      end

      private

      def take(clusters, columns)
        used = 0
        clusters.take_while { |cluster| (used += width(cluster)) <= columns }
      end
    end
  end
end
