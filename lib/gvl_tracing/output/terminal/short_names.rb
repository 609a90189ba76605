# frozen_string_literal: true

require_relative "../../support/terminal"

module GvlTracing
  module Terminal
    # Shortens texts that are shown together, so that those which differ still do.
    module ShortNames
      class << self
        # Maps each printable text to one of at most `columns`. A :path keeps its end. A :name keeps both ends, since
        # a pool's workers differ only in a final number. Texts that no cut can tell apart stay whole.
        def of(texts, columns, type)
          short = texts.to_h { |text| [text, cut(text, columns, (type == :path) ? 0 : columns / 2)] }
          clashes(short).each { |alike| short.update(around_difference(alike, columns)) }
          clashes(short).flatten.each { |text| short[text] = text }
          short
        end

        private

        def clashes(short) = short.keys.group_by { |text| short.fetch(text) }.values.reject(&:one?)

        def cut(text, columns, head_columns)
          return text if Terminal.width(text) <= columns

          "#{Terminal.head(text, head_columns)}…#{Terminal.tail(text, columns - head_columns - 1)}"
        end

        # Keeps the start, and then goes on from the word in which the texts first differ.
        def around_difference(texts, columns)
          first, last = texts.minmax.map { |text| text.to_s.grapheme_clusters }
          shared = first.to_a.zip(last.to_a).take_while { |a, b| a == b }.map(&:first).join
          skipped = shared.sub(/[[:alnum:]]{1,#{[columns / 4, 1].max}}\z/, "")
          start = Terminal.fit(skipped, [columns / 3, 1].max)
          texts.to_h { |text| [text, Terminal.fit(start + text.delete_prefix(skipped), columns)] }
        end
      end
    end
  end
end
