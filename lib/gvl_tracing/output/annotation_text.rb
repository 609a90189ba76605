# frozen_string_literal: true

require_relative "../support/terminal"

module GvlTracing
  # Lays out an Annotation for a terminal: each instruction below its source line, and a bracket beside the hot loop.
  class AnnotationText
    SHARE_COLUMNS = 6
    HOT = 1/20r # Of the function's samples.

    def initialize(annotation, io: nil)
      @annotation = annotation
      @palette = Terminal::Palette.for(io)
      @hot_loop = annotation.hot_loop
      @samples = annotation.own + annotation.in_calls
    end

    def to_s
      blocks = @annotation.instructions.chunk_while { |one, other| place(one.frame) == place(other.frame) }
      code = blocks.flat_map { |block| [*source_line(block.fetch(0)), *block.map { |instruction| line(instruction) }] }
      labels = @palette.paint("#{"self".rjust(SHARE_COLUMNS)} #{"calls".rjust(SHARE_COLUMNS)}", :dim)
      [*heading, "", labels, *code].map { |text| "#{text.rstrip}\n" }.join
    end

    private

    def heading
      own, total, range = @annotation.own, @annotation.total, @hot_loop
      facts = ["#{Units.count(own)} of #{Units.counted(total, "native sample")} (#{Units.percent(own, total)}) were taken in it, " \
        "and #{Units.count(@annotation.in_calls)} in its calls."]
      if range
        facts << "The hot loop, from #{range.begin.to_s(16)} to #{range.end.to_s(16)}, has " \
          "#{Units.percent(@annotation.samples_in(range), @samples)} of these."
      end
      [@palette.paint(Terminal.printable("#{@annotation.name} in #{@annotation.library.path}"), :bold),
        *[*facts, *@annotation.notes].map { |sentence| Terminal.printable(sentence) }]
    end

    def place(frame) = [frame.path, frame.line]

    def source_line(instruction)
      frame = instruction.frame
      return [] if frame.path.empty?

      text = "#{File.basename(frame.path)}:#{frame.line}#{" (#{frame.method_name})" if frame.inlined}  #{@annotation.source_of(frame)&.tr("\t", " ")}"
      inside = @hot_loop&.then { |range| range.cover?(instruction.address) && instruction.address != range.begin }
      ["#{" " * (2 * SHARE_COLUMNS + 1)} #{inside ? "│" : " "} #{@palette.paint(Terminal.printable(text), :blue)}"]
    end

    def line(instruction)
      text = "#{share(instruction.own)} #{share(instruction.in_calls)} #{bracket(instruction.address)}   " \
        "#{instruction.address.to_s(16)}:  #{Terminal.printable(instruction.text)}"
      (instruction.own + instruction.in_calls > HOT * @samples) ? @palette.paint(text, :red) : text
    end

    def share(count) = (count.zero? ? "" : format("%.1f%%", 100.0 * count / @samples)).rjust(SHARE_COLUMNS)

    def bracket(address)
      range = @hot_loop
      return " " unless range&.cover?(address)

      {range.begin => "┌", range.end => "└"}.fetch(address, "│")
    end
  end
end
