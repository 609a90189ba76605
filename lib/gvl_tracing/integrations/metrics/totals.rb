# frozen_string_literal: true

require "json"

require_relative "counter"

module GvlTracing
  class Metrics
    # Every counter's series, of which there is a bounded number. Past the bound, an amount goes to the series `(other)`.
    #
    # It is kept as its JSON is parsed, since every interval reads and writes all of it while holding the GVL:
    # `{name => {label values joined by NUL => [amount, Unix time of its last growth]}}`.
    class Totals
      SERIES = 400

      # A late culprit keeps its name among a crowd: more series are admitted for an amount of 0.1 s.
      NOTABLE_SERIES = 500
      NOTABLE = 100_000_000

      # Each deploy can rename routes and move locks, so a counter that is full drops the series that have been idle.
      IDLE_SECONDS = 86_400

      # Nil if the text is not from `dump`.
      def self.parse(text)
        document = JSON.parse(text)
        tables, parts = document.values_at("counters", "parts") if document.is_a?(Hash)
        new(tables, parts) if parts.is_a?(Array) && tables.is_a?(Hash) && tables.all? { |_, table| table?(table) }
      rescue Own[JSON::ParserError, EncodingError]
        nil
      end

      def self.table?(table) = table.is_a?(Hash) && table.all? { |_, entry| entry in [Integer, Integer] }
      private_class_method :table?

      # The names of the Store's parts that have been added.
      attr_accessor :parts

      def initialize(tables = {}, parts = [])
        @tables = tables
        @parts = parts
      end

      def dump = JSON.generate({counters: @tables, parts:})

      # `{label values => amount}`
      def of(counter)
        @tables.fetch(counter.name, {}).to_h do |key, (amount, _)|
          values = key.split("\0")
          [Array.new(counter.labels.size) { |index| values.fetch(index, "") }, amount]
        end
      end

      # In the form that `add` takes.
      def to_h = Counter::ALL.to_h { |counter| [counter.name, of(counter)] }

      def add(increments, now)
        Counter::ALL.each do |counter|
          table = (@tables[counter.name] ||= {})
          amounts = increments.fetch(counter.name, {})
          known, unknown = amounts.partition { |values, _| table.key?(values.join("\0")) }
          known.each { |values, amount| grow(table, values, amount, now) }
          admit(counter, table, unknown, now)
        end
        self
      end

      private

      def admit(counter, table, amounts, now)
        table.delete_if { |_, (_, grown_at)| now - grown_at > IDLE_SECONDS } if amounts.any? && table.size >= SERIES
        amounts.sort_by { |_, amount| -amount }.each do |values, amount|
          has_room = table.size < ((amount >= NOTABLE) ? NOTABLE_SERIES : SERIES)
          grow(table, has_room ? values : other(counter, values), amount, now)
        end
      end

      # There are only a few kinds of hold, so that label stays.
      def other(counter, values) = values.zip(counter.labels).map { |value, label| (label == :kind) ? value : ReportData::OTHER }

      def grow(table, values, amount, now)
        key = values.join("\0")
        table[key] = [(table.dig(key, 0) || 0) + amount, now]
      end
    end
  end
end
