# frozen_string_literal: true

require_relative "../../support/protobuf"
require_relative "sample"

module GvlTracing
  class Report
    module Export
      # OTLP's ProfilesDictionary. Each method returns an entry's index, adding it if it is new. Entries are kept
      # encoded, so equal ones are stored once. Index 0 of every table is the empty entry, and means "not set".
      class OTLPDictionary
        TABLE_FIELDS = {mapping: 1, location: 2, function: 3, link: 4, string: 5, attribute: 6, stack: 7}.freeze

        def self.any_value(value)
          Protobuf.encode { |any| value.is_a?(Integer) ? any.explicit_integer(3, value) : any.string(1, value.to_s) }
        end

        def initialize
          @tables = TABLE_FIELDS.transform_values { Index.new("".b) }
          @tables[:link] = Index.new(encode_link("0" * 32, "0" * 16))
          @locations = {}
        end

        def string(text) = @tables.fetch(:string)[UTF8.of(text).b]

        def attribute(key, value) = add(:attribute) { |entry| entry.integer(1, string(key)).bytes(2, self.class.any_value(value)) }

        def link(trace_id, span_id) = @tables.fetch(:link)[encode_link(trace_id, span_id)]

        def stack(frames) = add(:stack) { |entry| entry.integers(1, frames.map { |frame| @locations[frame] ||= location(frame) }) }

        def encode
          Protobuf.encode do |dictionary|
            TABLE_FIELDS.each { |name, field| @tables.fetch(name).to_a.each { |entry| dictionary.bytes(field, entry) } }
          end
        end

        private

        def location(frame)
          function = add(:function) { |entry| entry.integer(1, string(frame.method_name)).integer(3, string(frame.path)) }
          add(:location) { |entry| entry.message(3) { |line| line.integer(1, function).integer(2, frame.line) } }
        end

        def encode_link(trace_id, span_id) = Protobuf.encode { |entry| entry.bytes(1, [trace_id].pack("H*")).bytes(2, [span_id].pack("H*")) }

        def add(table, &) = @tables.fetch(table)[Protobuf.encode(&)]
      end
    end
  end
end
