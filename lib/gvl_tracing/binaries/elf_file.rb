# frozen_string_literal: true

require "zlib"

module GvlTracing
  # A 64-bit, little-endian ELF file, read as far as telling which build it is, and where its code lies. It stays open, so that what is
  # named later is the file that was checked.
  class ElfFile
    Segment = Data.define(:type, :flags, :offset, :address, :size)

    MAGIC = "\x7FELF\x02\x01".b
    HEADER_BYTES = 64
    SEGMENT_BYTES = 56
    NOTE_BYTES = 4096
    CHUNK_BYTES = 1024 * 1024
    LOAD = 1
    NOTE = 4
    UNWIND_INDEX = 0x6474e550
    UNWIND_INDEX_HEAD = "\x01\x1B\x03\x3B".b # Its version and encodings, as every linker writes them.
    EXECUTABLE = 1
    BUILD_ID = 3

    class << self
      # Nil unless it is such a file.
      def open(path)
        io = open_regular(path) or return
        return new(io) if io.size >= HEADER_BYTES && io.read(MAGIC.size) == MAGIC

        io.close
        nil
      rescue Own[SystemCallError, EOFError]
        io&.close
        nil
      end

      # For a path from a trace, or from a file that a trace names. Opening a device can have effects, and opening a
      # pipe can wait for ever. Files of procfs claim to be regular, but are empty.
      def open_regular(path)
        return unless path.start_with?("/") && !path.include?("\0") && File.file?(path) && File.size?(path)

        io = File.new(path, File::RDONLY | File::NONBLOCK | File::NOCTTY).binmode
        return io if io.stat.file?

        io.close
        nil
      rescue Own[SystemCallError]
        nil
      end
    end

    attr_reader :io

    def initialize(io)
      @io = io
      table, count = read(0, HEADER_BYTES).unpack("@32Q<@56S<").map(&:to_i)
      entries = read(table.to_i, count.to_i * SEGMENT_BYTES)
      @segments = Array.new(entries.bytesize / SEGMENT_BYTES) do |index|
        type, flags, offset, address, size = entries.byteslice(index * SEGMENT_BYTES, SEGMENT_BYTES).to_s.unpack("L<L<Q<Q<x8Q<")
        Segment.new(type: type.to_i, flags: flags.to_i, offset: offset.to_i, address: address.to_i, size: size.to_i)
      end
    end

    # `id` is as the recorder writes it: a build id in hexadecimal or, for a file without one, a checksum of its code.
    def build?(id) = id.start_with?("crc32:") ? code.any? { |segment| checksum(segment) == id } : build_id == id

    def code = @segments.select { |segment| segment.type == LOAD && segment.flags.anybits?(EXECUTABLE) }

    # Where each function that has unwind tables begins, in order. Stripping a file keeps these.
    def function_starts
      index = @segments.find { |segment| segment.type == UNWIND_INDEX } or return []
      table = read(index.offset, index.size)
      return [] unless table.start_with?(UNWIND_INDEX_HEAD)

      table.byteslice(12..).to_s.unpack("l<*").each_slice(2).map { |pair| index.address + pair.first.to_i }
    end

    def close = @io.close

    private

    def read(offset, size)
      @io.seek([offset, @io.size].min)
      @io.read([size, @io.size].min) || "".b
    end

    def build_id
      notes = @segments.select { |segment| segment.type == NOTE }
      notes.filter_map { |segment| build_id_in(read(segment.offset, [segment.size, NOTE_BYTES].min)) }.first
    end

    def build_id_in(notes)
      while notes.bytesize >= 12
        owner_size, size, type = notes.unpack("L<3").map(&:to_i)
        start = 12 + padded(owner_size.to_i)
        return notes.byteslice(start, size.to_i)&.unpack1("H*").to_s if type == BUILD_ID && notes.byteslice(12, owner_size.to_i) == "GNU\0"

        notes = notes.byteslice((start + padded(size.to_i))..) || "".b
      end
    end

    def padded(size) = (size + 3) & ~3

    def checksum(segment)
      ending = [segment.offset + segment.size, @io.size].min
      sum = 0
      segment.offset.step(ending - 1, CHUNK_BYTES) { |at| sum = Zlib.crc32(read(at.to_i, [CHUNK_BYTES, ending - at.to_i].min), sum) }
      format("crc32:%08x", sum)
    end
  end
end
