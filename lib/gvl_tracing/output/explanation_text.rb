# frozen_string_literal: true

require_relative "../report/explanation"
require_relative "../support/terminal"

module GvlTracing
  # What `explain` prints. It cuts no name and no path.
  class ExplanationText
    INDENT = "  "
    TIME_COLUMNS = 8
    BAR_COLUMNS = 16
    MARGIN = " " * (INDENT.size + TIME_COLUMNS + 7)
    CAUSES_SHOWN = 3
    NEGLIGIBLE = 1/100r # Of an instance's total.

    def initialize(explanation, io: nil)
      @explanation = explanation
      @palette = Terminal::Palette.for(io)
    end

    def to_s
      shown = @explanation.instances.size
      title = "The slowest #{"#{shown} " if shown > 1}of #{Units.count(@explanation.matched)}:" if shown < @explanation.matched
      notes = @explanation.notes.flat_map { |note| Terminal.wrap(note, Terminal::COLUMNS) }.map { @palette.paint(_1, :dim) }
      [[*title], *@explanation.instances.map { |instance| lines(instance) }, notes].reject(&:empty?)
        .map { |lines| "#{lines.join("\n")}\n" }.join("\n")
    end

    private

    def lines(instance)
      shown, rest = instance.row.parts.sort_by { |_, time| -time }.partition { |_, time| notable?(time, instance) }
      lines = shown.flat_map { |part, time| [part_line(Naming::PARTS.fetch(part), time, instance), *cause_lines(instance, part)] }
      remainder = rest.sum(&:last)
      lines << part_line("all else", remainder, instance) if remainder.positive?
      [heading(instance), @palette.paint(INDENT + Terminal.printable(instance.facts), :dim), *lines]
    end

    def notable?(time, instance) = time.positive? && time >= NEGLIGIBLE * instance.total

    def heading(instance)
      took = instance.whole? ? "took" : "took at least"
      @palette.paint("#{Terminal.printable(instance.row.name)} #{took} #{Units.time(instance.total)}", :bold)
    end

    def part_line(words, time, instance)
      bar = Terminal.bar(time, instance.total, BAR_COLUMNS).ljust(BAR_COLUMNS)
      "#{INDENT}#{Units.time(time).rjust(TIME_COLUMNS)} #{Units.percent(time, instance.total).rjust(4)}  #{bar}  #{words}"
    end

    def cause_lines(instance, part)
      causes = instance.causes.select { |cause| cause.part == part }
      shown = causes.first(CAUSES_SHOWN).select { |cause| notable?(cause.time, instance) }
      others = causes.drop(shown.size)
      rows = shown.map { |cause| [cause.time, Terminal.printable(cause.description)] } #: Array[[Integer, String?]]
      rows << [others.sum(&:time), "from #{Units.counted(others.size, "smaller cause")}"]
      rows << [instance.unexplained.fetch(part, 0), Explanation::NOBODY[part]]
      rows.filter_map { |time, words| "#{MARGIN}#{Units.time(time).rjust(TIME_COLUMNS)}  #{words}" if notable?(time, instance) }
    end
  end
end
