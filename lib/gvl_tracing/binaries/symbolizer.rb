# frozen_string_literal: true

require_relative "library"
require_relative "native_frame"

module GvlTracing
  # Gives names and lines to the addresses in a trace.
  class Symbolizer
    # What a compiler adds to its copies of a function, in C and after demangling; and the hash of a Rust symbol.
    SUFFIX = /(\.(cold|part|isra|constprop|lto_priv|llvm|localalias)(\.\d+)?| \[clone [^\]]*\])+\z|::h\h{16}\z/

    def self.plain(name) = name.sub(SUFFIX, "")

    # Libraries are open only during the block.
    def self.open(debug_folders = [])
      symbolizer = new(debug_folders)
      yield symbolizer
    ensure
      symbolizer&.libraries&.each(&:close)
    end

    def initialize(debug_folders)
      @debug_folders = debug_folders
      @libraries = {}
    end

    def libraries = @libraries.values

    def library(path, build_id) = @libraries[[path, build_id]] ||= Library.new(path, build_id, @debug_folders)

    # From each of the library's addresses to the frame of the function that has it.
    def frames(library, addresses)
      places = library.places(addresses)
      addresses.to_h { |address| [address, frame(library, address, places.fetch(address, []))] }
    end

    private

    # addr2line takes the nearest symbol where it has no debug information, so the function itself is named by the table.
    def frame(library, address, places)
      inlines = places[0...-1].to_a.select(&:function).map { |place| frame_at(library, address, place.function, place, nil) }
      frame_at(library, address, library.symbol_at(address)&.text, places.last, inlines)
    end

    def frame_at(library, address, name, place, inlines)
      symbol = name && Symbolizer.plain(name)
      method_name = symbol || library.function_at(address)&.text || library.name_of(address)
      file = place&.file
      NativeFrame.new(method_name:, path: file || "", line: (file && place&.line) || 0, symbol:, library:,
        address:, inlined: inlines.nil?, inlines: inlines || [])
    end
  end
end
