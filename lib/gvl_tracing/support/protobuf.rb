# frozen_string_literal: true

require_relative "utf8"

module GvlTracing
  # The little of Protocol Buffers' wire format that profiles need. The google-protobuf gem would be a native
  # dependency of every traced program, for the sake of these few lines.
  module Protobuf
    VARINT = 0
    FIXED64 = 1
    DELIMITED = 2
    FIXED32 = 5
    UINT64 = (1 << 64) - 1

    # The bytes are no message.
    class Malformed < StandardError
    end

    # Writes one message. Each method takes a field's number first, and returns the writer.
    class Writer
      attr_reader :encoded

      def initialize
        @encoded = "".b
      end

      # Zero is every reader's default, so it is left out.
      def integer(field, value) = value.zero? ? self : tag(field, VARINT).varint(value)

      # For a member of a `oneof`, where zero differs from absent.
      def explicit_integer(field, value) = tag(field, VARINT).varint(value)

      def fixed64(field, value) = tag(field, FIXED64).raw([value].pack("Q<"))

      def bytes(field, string) = tag(field, DELIMITED).varint(string.bytesize).raw(string.b)

      # Readers reject a whole message for one invalid byte in a string.
      def string(field, text) = bytes(field, UTF8.of(text))

      def integers(field, values) = values.empty? ? self : message(field) { |packed| values.each { |value| packed.varint(value) } }

      def fixed64s(field, values) = values.empty? ? self : bytes(field, values.pack("Q<*"))

      def message(field, &block) = bytes(field, Protobuf.encode(&block))

      protected

      def tag(field, wire_type) = varint(field << 3 | wire_type)

      def varint(value)
        value &= UINT64 if value.negative?
        while value > 0x7f
          @encoded << (value & 0x7f | 0x80)
          value >>= 7
        end
        @encoded << value
        self
      end

      def raw(binary)
        @encoded << binary
        self
      end
    end

    # Reads one message.
    class Reader
      LONGEST_VARINT = 10

      def initialize(encoded)
        @encoded = encoded.b
        @position = 0
      end

      # The last value of each field: an Integer for a varint, and otherwise its bytes.
      def fields
        found = {} #: Hash[Integer, Integer | String]
        until @position == @encoded.bytesize
          field, wire_type = varint.divmod(8)
          found[field] = value(wire_type)
        end
        found
      end

      private

      def value(wire_type)
        case wire_type
        when VARINT then varint
        when FIXED64 then take(8)
        when DELIMITED then take(varint)
        when FIXED32 then take(4)
        else raise Malformed
        end
      end

      def varint
        result = 0
        LONGEST_VARINT.times do |index|
          byte = take(1).ord
          result |= (byte & 0x7f) << 7 * index
          return result if byte < 0x80
        end
        raise Malformed
      end

      def take(count)
        raise Malformed if count > @encoded.bytesize - @position

        @position += count
        @encoded.byteslice(@position - count, count).to_s
      end
    end

    def self.encode(&block) = Writer.new.tap(&block).encoded

    def self.decode(encoded) = Reader.new(encoded).fields
  end
  private_constant :Protobuf
end
