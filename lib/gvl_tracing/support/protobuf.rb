# frozen_string_literal: true

require_relative "utf8"

module GvlTracing
  # The part of Protocol Buffers' wire format that profiles need. The google-protobuf gem would be a native
  # dependency of every traced program, for the sake of these few lines.
  module Protobuf
    VARINT = 0
    FIXED64 = 1
    DELIMITED = 2
    FIXED32 = 5
    UINT64 = (1 << 64) - 1
    LONGEST_VARINT = 10

    # The bytes are no message.
    class Malformed < StandardError
    end

    # One type of message. Each field's name maps to its number, or to its number and one of these types:
    #
    #   :string   text, whose invalid bytes are replaced, since readers reject a whole message for one
    #   :fixed64  an Integer of 8 bytes
    #   :oneof    an Integer that is written even if it is zero, which is otherwise left out as the default
    class Message
      def initialize(**fields)
        @fields = fields
      end

      # Writes the fields in the order given. A value is an Integer, a String (bytes, or an encoded message), an Array
      # of either for a repeated field, or nil for none.
      def encode(**values)
        values.each_with_object("".b) do |(name, value), out|
          number, type = @fields.fetch(name)
          write(out, number, type, value)
        end
      end

      # The last value of each field: an Integer for a varint, nil if there is none, and otherwise its bytes.
      def decode(encoded)
        found = Reader.new(encoded).fields
        @fields.transform_values { |number, _type| found[number] }
      end

      private

      def write(out, number, type, value)
        case value
        when String
          bytes = (type == :string) ? UTF8.of(value) : value
          varint(tag(out, number, DELIMITED), bytes.bytesize) << bytes.b
        when Integer
          integer(tag(out, number, (type == :fixed64) ? FIXED64 : VARINT), type, value) if type || value.nonzero?
        when Array
          return value.each { |element| write(out, number, type, element) } unless value.first.is_a?(Integer)

          write(out, number, type, value.each_with_object("".b) { |element, packed| integer(packed, type, element) })
        end
      end

      def tag(out, number, wire_type) = varint(out, number << 3 | wire_type)

      def integer(out, type, value) = (type == :fixed64) ? out << [value].pack("Q<") : varint(out, value)

      def varint(out, value)
        value &= UINT64 if value.negative?
        while value > 0x7f
          out << (value & 0x7f | 0x80)
          value >>= 7
        end
        out << value
      end
    end

    # Reads one message.
    class Reader
      def initialize(encoded)
        @encoded = encoded.b
        @position = 0
      end

      # By number.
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
  end
  private_constant :Protobuf
end
