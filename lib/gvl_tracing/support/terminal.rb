# frozen_string_literal: true

require_relative "utf8"

module GvlTracing
  # Makes text safe to show on a terminal, and fits it into columns.
  module Terminal
    COLUMNS = 100

    # Control characters, and those that reorder or break a line.
    UNPRINTABLE = /[\p{Cc}\u2028\u2029\u202A-\u202E\u2066-\u2069]/
    WIDE = /\p{Han}|\p{Hangul}|\p{Emoji_Presentation}|[\u3000-\u30FF\uFE0F\uFF01-\uFF60]/

    class << self
      # Spells out whatever could steer the terminal, as in `\e`, and replaces invalid bytes.
      def printable(text)
        UTF8.of(text).gsub(UNPRINTABLE) { |character| character.dump[1..-2].to_s }
      end

      # JSON may hold DEL and the C1 controls as they are, and a terminal would obey them.
      def json(value)
        require "json"
        JSON.pretty_generate(value).gsub(UNPRINTABLE) { |character| (character == "\n") ? character : format("\\u%04x", character.ord) }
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

      # Printable, and at most `columns` wide. The end of a path says the most, and the start of a name.
      def fit(text, columns, keep: :start)
        text = printable(text)
        return text if width(text) <= columns

        clusters = text.grapheme_clusters
        used = 1
        kept = ((keep == :start) ? clusters : clusters.reverse).take_while { |cluster| (used += width(cluster)) <= columns }
        (keep == :start) ? "#{kept.join}…" : "…#{kept.reverse.join}"
      end

      def pad(text, columns, align: :left)
        spaces = " " * [columns - width(text), 0].max
        (align == :left) ? text + spaces : spaces + text
      end

      # Printable lines of at most `columns`, broken between words.
      def wrap(text, columns)
        lines = []
        printable(text).split.each do |word|
          longer = "#{lines.last} #{word}"
          (lines.any? && width(longer) <= columns) ? lines[-1] = longer : lines << fit(word, columns, keep: :end)
        end
        lines
      end
    end
  end
  private_constant :Terminal
end
