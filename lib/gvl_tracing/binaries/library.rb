# frozen_string_literal: true

require_relative "binutils"
require_relative "elf_file"
require_relative "line_table_check"

module GvlTracing
  # One build of a library or a program, as a trace names it. Only files of exactly that build give it names.
  class Library
    # `start` and `size` are of its code in memory, and `offset` is where that is in the file.
    Mapping = Data.define(:path, :build_id, :start, :size, :offset)

    SYSTEM_DEBUG_FOLDER = "/usr/lib/debug"
    BUILD_ID = /\A\h{4,128}\z/

    # `problem` says why it may lack names, or is nil.
    attr_reader :path, :build_id, :problem

    def initialize(path, build_id, debug_folders)
      @path, @build_id = path, build_id
      @binary = open_build(path)
      @debug_file = debug_paths([*debug_folders, SYSTEM_DEBUG_FOLDER]).lazy.filter_map { |one| open_build(one) }.first
      @problem = absence unless @binary || @debug_file || !path.start_with?("/")
    end

    def name = @path[%r{[^/]*\z}].to_s

    # Where its file is gone, the mapping only has to hold every address.
    def mapping
      @mapping ||= begin
        code = (@binary&.code || []).first
        Mapping.new(path:, build_id: @build_id.match?(BUILD_ID) ? @build_id : "", start: code&.address || 0,
          size: code&.size || 2**32, offset: code&.offset || 0)
      end
    end

    # The symbol whose range has the address. The nearest one before it may be another function's.
    def symbol_at(address)
      after = symbols.bsearch_index { |entry| entry.start > address } || symbols.size
      entry = symbols[after - 1] if after.positive?
      entry if entry && address < entry.start + entry.size
    end

    # As symbol_at, but a function that has no symbol is called by where it begins, as in "libx.so+0x1a40".
    def function_at(address)
      symbol_at(address) || begin
        starts = (@starts ||= @binary&.function_starts || [])
        after = starts.bsearch_index { |start| start > address }
        start = starts.fetch(after - 1) if after&.positive?
        Binutils::Entry.new(start:, size: starts.fetch(after) - start, text: name_of(start)) if start && after
      end
    end

    def name_of(address) = @build_id.empty? ? name : "#{name}+0x#{address.to_s(16)}"

    def symbols
      @symbols ||= reading { |file| symbols_in(file) } || []
    end

    def places(addresses) = reading { |file| LineTableCheck.corrected(file, Binutils.places(file, addresses)) } || {}

    def instructions(range, intel:)
      binary = @binary or raise Error, absence
      Binutils.instructions(binary, range, intel:)
    end

    def built_at = @binary&.io&.mtime

    def close
      mapping
      [@binary, @debug_file].compact.each(&:close)
    end

    private

    # Of several names for one address, the plainest is kept.
    def symbols_in(file)
      entries = Binutils.symbols(file)
      @problem = "#{path} is stripped, so only its exported functions have names. Install its debug symbols, or build it from source." if entries.empty?
      entries = Binutils.symbols(@binary || file, exported: true) if entries.empty?
      entries.sort_by { |entry| [entry.start, entry.text[/\A_*/].to_s.size, entry.text.size, entry.text] }.uniq(&:start)
    end

    def open_build(path)
      file = ElfFile.open(path) or return
      return file if file.build?(@build_id)

      file.close
      nil
    end

    # The second layout is that of debuginfod's cache.
    def debug_paths(folders)
      return [] unless @build_id.match?(BUILD_ID)

      names = [".build-id/#{@build_id[0, 2]}/#{@build_id[2..]}.debug", "#{@build_id}/debuginfo"]
      folders.product(names).map { |folder, name| File.absolute_path(name, folder) } + ["#{path}.debug"]
    end

    def absence
      other = ElfFile.open(path)&.tap(&:close)
      "#{path} #{other ? "has changed since the recording" : "is missing, or cannot be read"}. " \
        "Run this where its build #{@build_id} is installed."
    end

    def reading
      file = @debug_file || @binary
      yield file if file
    rescue Own[Binutils::Failure] => error
      @problem = "No function has a name, because #{error.message}."
      nil
    end
  end
end
