# frozen_string_literal: true

require "open3"
require "pathname"
require_relative "../support/utf8"

module GvlTracing
  # Runs GNU binutils on an ElfFile. A tool gets the open file and never its path, and no shell is involved.
  module Binutils
    class Failure < Error
    end

    # `text` is demangled, and keeps the suffix of a compiler's copy, as in "parse.isra.0".
    Entry = Data.define(:start, :size, :text)
    # `function` and `file` are nil, and `line` is 0, where they are unknown.
    Place = Data.define(:function, :file, :line)

    DESCRIPTOR = 3
    # Without this variable, binutils asks no server for debug files.
    ENVIRONMENT = {"DEBUGINFOD_URLS" => nil, "LC_ALL" => "C"}.freeze

    class << self
      # The symbols that have a size, of the full table or else of the exported ones.
      def symbols(file, exported: false)
        run(file, "nm", "--print-size", "--defined-only", "--demangle", *(exported ? ["--dynamic"] : []))
          .scan(/^(\h+) (\h+) \w (.+?)(?:@.*)?$/).map { |start, size, text| Entry.new(start: start.to_s.hex, size: size.to_s.hex, text: text.to_s) }
      end

      # Each address's places, innermost first: the functions that were inlined there, and then the one that has it.
      def places(file, addresses)
        input = addresses.map { |address| "#{address.to_s(16)}\n" }.join
        output = run(file, "addr2line", "--addresses", "--functions", "--inlines", "--demangle", "-e", input:)
        output.lines(chomp: true).slice_before(/\A0x\h+\z/).to_h do |lines|
          [lines.fetch(0).hex, lines.drop(1).each_slice(2).map { |function, where| place(function.to_s, where.to_s) }]
        end
      end

      # From each instruction's address to its text.
      def instructions(file, range, intel: false)
        options = ["--start-address=#{range.begin}", "--stop-address=#{range.end}", ("-Mintel" if intel)].compact
        run(file, "objdump", "--disassemble", "--demangle", "--no-show-raw-insn", "--disassemble-zeroes", *options)
          .scan(/^ *(\h+):\t(.+)$/).to_h { |address, text| [address.to_s.hex, text.to_s.tr("\t", " ").rstrip] }
      end

      def run(file, tool, *options, input: "")
        output, errors, status = Open3.capture3(ENVIRONMENT, tool, *options, "/dev/fd/#{DESCRIPTOR}",
          DESCRIPTOR => file.io, :stdin_data => input, :binmode => true)
        status.success? ? UTF8.of(output) : raise(Failure, "#{tool} failed: #{UTF8.of(errors).lines.first&.chomp}")
      rescue Own[Errno::ENOENT]
        raise Failure, "#{tool} is not installed; it comes with the package binutils"
      end

      private

      # Without a line, the file is only a guess from the nearest symbol.
      def place(function, where)
        file, line = where.match(/\A(.*):([1-9]\d*)(?: \(discriminator \d+\))?\z/)&.captures
        Place.new(function: (function unless function == "??"), file: (Pathname(file).cleanpath.to_s if file && file != "??"), line: line.to_i)
      end
    end
  end
end
