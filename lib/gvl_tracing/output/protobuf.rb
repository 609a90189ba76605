# frozen_string_literal: true

require "stringio"
require_relative "../support/utf8"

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
        io = StringIO.new(encoded)
        found = {}
        until io.eof?
          number, wire_type = read_varint(io).divmod(8)
          found[number] = read(io, wire_type)
        end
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

      def read(io, wire_type)
        case wire_type
        when VARINT then read_varint(io)
        when FIXED64 then take(io, 8)
        when DELIMITED then take(io, read_varint(io))
        when FIXED32 then take(io, 4)
        else raise Malformed
        end
      end

      def read_varint(io)
        result = 0
        LONGEST_VARINT.times do |index|
          byte = io.getbyte or break
          result |= (byte & 0x7f) << 7 * index
          return result if byte < 0x80
        end
        raise Malformed
      end

      def take(io, count) = (count <= io.size - io.pos) ? io.read(count).to_s : raise(Malformed)
    end
  end
end
