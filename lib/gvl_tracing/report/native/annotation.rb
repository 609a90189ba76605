# frozen_string_literal: true

require_relative "loops"
require_relative "native_profile"

module GvlTracing
  # One native function's instructions, with their source lines and their samples.
  class Annotation
    # `own` samples were taken at the instruction, and `in_calls` inside what it called. `frame` gives its source line.
    Instruction = Data.define(:address, :text, :frame, :own, :in_calls)

    LABEL = /\b(\h+) <.+[+-]0x\h+>\z/
    MOST_BYTES = 1024 * 1024 # Of a function.
    SOURCE_BYTES = 32 * 1024 * 1024

    # `total` counts the trace's samples of computing.
    attr_reader :library, :instructions, :total

    # Without a `name`, it is of the function in which most samples were taken.
    def initialize(data, symbolizer, name: nil, intel: false)
      profile = NativeProfile.new(data, symbolizer)
      @stacks = profile.stacks.reject { |stack| stack.kind == :blocked }
      raise Error, profile.notes.fetch(0) if profile.stacks.empty?

      @total = @stacks.sum(&:count)
      @library, @symbol = name ? named(name, symbolizer.libraries, profile) : hottest
      raise Error, "#{self.name} has over #{MOST_BYTES} bytes of code, which is too much to show" if @symbol.size > MOST_BYTES

      @instructions = disassemble(symbolizer, intel)
      @sampled = @instructions.select { |one| (one.own + one.in_calls).positive? }
      @sources = {}
      @newer_sources = []
    end

    def name = Symbolizer.plain(@symbol.text)

    def own = @instructions.sum(&:own)

    def in_calls = @instructions.sum(&:in_calls)

    def samples_in(addresses) = @sampled.sum { |one| addresses.include?(one.address) ? one.own + one.in_calls : 0 }

    # The addresses of the shortest loop that has most of the samples, or nil.
    def hot_loop
      all = own + in_calls
      Loops.new(@instructions.to_h { |one| [one.address, one.text] }).shortest { |body| 2 * samples_in(body) > all } if all.positive?
    end

    # Nil if the file is not there.
    def source_of(frame)
      lines = (@sources[frame.path] ||= read_source(frame.path))
      lines[frame.line - 1]&.strip if frame.line.between?(1, lines.size)
    end

    def notes
      files = @instructions.map(&:frame).uniq(&:path).each { |frame| source_of(frame) }.map(&:path) - [""]
      newer = @newer_sources.map { |path| "#{path} is newer than #{@library.name}, so its text may not be what was compiled." }
      files.empty? ? ["#{@library.name} has no line numbers. Build it with -g, or install its debug symbols."] : newer
    end

    private

    def function_of(frame)
      symbol = frame.library.function_at(frame.address)
      [frame.library, symbol] if symbol
    end

    def hottest
      leaves = @stacks.group_by { |stack| stack.frames.fetch(0).then { |frame| function_of(frame) || frame.library } }
      stacks = leaves.values.max_by { |same| same.sum(&:count) } or raise Error, "the trace has native samples only of blocked calls"
      frame = stacks.fetch(0).frames.fetch(0)
      function_of(frame) or raise Error, "the most sampled code, in #{frame.library.name}, cannot be shown. #{frame.library.problem}".strip
    end

    # A function that was inlined is found in the one that has most of its samples.
    def named(name, libraries, profile)
      frames = @stacks.flat_map { |stack| stack.with_inlines.map { |frame| [frame, stack.count] } } #: Array[[NativeFrame, Integer]]
      sampled = frames.select { |frame, _| called?(frame.method_name, name) }.group_by { |frame, _| function_of(frame) }.except(nil)
      sampled.max_by { |_, same| same.sum(&:last) }&.first || unsampled(name, libraries) or
        raise Error, ["no library in the trace's samples has a function #{name}.", *profile.notes].join(" ")
    end

    def unsampled(name, libraries)
      libraries.each do |library|
        symbol = library.symbols.find { |entry| entry.text == name } || library.symbols.find { |entry| called?(entry.text, name) }
        return [library, symbol] if symbol
      end
      nil
    end

    # A C++ function may be named without its parameters.
    def called?(text, name) = Symbolizer.plain(text) == name || text.start_with?("#{name}(")

    def disassemble(symbolizer, intel)
      range = @symbol.start...(@symbol.start + @symbol.size)
      texts = @library.instructions(range, intel:)
      frames = symbolizer.frames(@library, texts.keys)
      own, in_calls = count_samples(range, texts.keys)
      texts.map do |address, text|
        frame = frames.fetch(address)
        Instruction.new(address:, text: relabel(text), frame: frame.inlines.first || frame, own: own[address], in_calls: in_calls[address])
      end
    end

    # Each sample counts once, at the function's innermost frame. A caller's address is inside its call instruction.
    def count_samples(range, starts)
      own, in_calls = Hash.new(0), Hash.new(0)
      @stacks.each do |stack|
        depth = stack.frames.index { |frame| frame.library == @library && range.cover?(frame.address) } or next
        address = stack.frames.fetch(depth).address
        after = starts.bsearch_index { |start| start > address } || starts.size
        (depth.zero? ? own : in_calls)[starts[after - 1]] += stack.count
      end
      [own, in_calls]
    end

    # objdump labels an address by the nearest symbol before it, which in a stripped file is another function's.
    def relabel(text)
      address = text[LABEL, 1] or return text
      symbol = @library.symbol_at(address.hex)
      offset = address.hex - symbol.start if symbol
      text.sub(LABEL) { symbol ? "#{address} <#{symbol.text}#{"+0x#{offset.to_s(16)}" if offset&.positive?}>" : address }
    end

    def read_source(path)
      io = ElfFile.open_regular(path) or return []
      built_at = @library.built_at
      @newer_sources << path if built_at && io.mtime > built_at
      UTF8.of(io.read(SOURCE_BYTES).to_s).lines
    ensure
      io&.close
    end
  end
end
