# frozen_string_literal: true

require_relative "../report/report_view"
require_relative "activity_strips"
require_relative "native_text"
require_relative "terminal/table"

module GvlTracing
  # Lays out a ReportView for a terminal, and paints it.
  class ReportText
    INDENT = "  "
    WIDTH = Terminal::COLUMNS - INDENT.size
    GAUGE_COLUMNS = 20
    LONGEST_NAME = 60 # In a finding.
    COLOURS = {stalls: :yellow, fine: :green, unclear: :yellow}.freeze # Any other verdict is red.

    COST_COLUMNS = {"caused" => :number, "share" => :number, "kind" => :word}.freeze
    CODE_COLUMNS = COST_COLUMNS.merge("where" => :location, "method" => :path).freeze
    BLAME_COLUMNS = CODE_COLUMNS.merge("span" => :name, "thread" => :name).freeze
    CONTENTION_COLUMNS = {"time" => :number, "share" => :number, "" => :word, "span" => :name, "where" => :location,
                          "meanwhile" => :name}.freeze
    SPAN_TIMES = %w[p50 p99 total running waited caused].freeze
    PART_LABELS = {gvl: "GVL wait", lock: "lock wait", pool: "pool wait", gc: "GC", io: "I/O"}.freeze
    PARTS_SHOWN = 4
    THREAD_TIMES = %w[held waited caused].freeze

    # `io` is where the text will go.
    def initialize(view, io: nil)
      @view = view
      @palette = Terminal::Palette.for(io)
    end

    def to_s
      resources = @view.resources.map { |one| one.is_a?(Symbol) ? blame(@view.blame) : contention(one) }
      body = [*resources, *native(@view.native), spans(@view.spans), threads(@view.threads)].insert(@view.triggered? ? 0 : -1, findings(@view.findings))
      sections = [overview, *body, notes]
      sections.compact.map { |lines| indented(lines) }.join("\n")
    end

    private

    # The first line is the section's title.
    def indented(lines) = "#{lines.first}\n#{lines.drop(1).map { |line| "#{(INDENT + line).rstrip}\n" }.join}"

    def overview
      verdict, facts = @view.verdict, @view.overview
      gauge = Terminal.bar(facts.held, facts.traced, GAUGE_COLUMNS).ljust(GAUGE_COLUMNS, "·")
      lines = ["Traced    #{facts.scope}", "GVL busy  #{gauge} #{facts.busy}", "Waiting   #{facts.waiting}"]
      [@palette.paint(verdict.text, :bold, COLOURS.fetch(verdict.kind, :red)), *lines.map { |line| sentence(line) }]
    end

    def sentence(text) = @palette.terminal? ? Terminal.fit(text, WIDTH) : Terminal.printable(text)

    def blame(section)
      return if section.rows.empty?

      rows = section.rows.map { |row| blame_cells(row) }
      whole = blame_table(BLAME_COLUMNS, rows)
      [title(section), *((whole.width <= WIDTH) ? whole.lines : blame_on_two_lines(rows)), *dimmed(@view.blame_notes)]
    end

    def blame_cells(row)
      worst, *others = row.threads
      ["#{"~" if row.estimated}#{Units.time(row.caused)}", row.share, row.kinds.join("+"), row.location.to_s,
        row.method_name.to_s, row.span.to_s, "#{worst}#{" +#{others.size}" if others.any?}"]
    end

    # Puts each row's span and thread below its code.
    def blame_on_two_lines(rows)
      labels, *code = blame_table(CODE_COLUMNS, rows).blocks(within: WIDTH)
      margin = blame_table(COST_COLUMNS, rows).width + Terminal::Table::GAP.size
      contexts = rows.map do |cells|
        span, thread = cells.last(2)
        {"span" => span, "thread" => thread}.filter_map { |label, name| "#{label} #{name}" unless name == "" }.join(", ")
      end
      [*labels, *code.zip(fit_all(contexts, WIDTH - margin, :name).map { " " * margin + _1 }).flatten]
    end

    # Takes as many cells of each row as there are `columns`, and leaves out the columns that are empty.
    def blame_table(columns, rows)
      used = columns.to_a.zip(rows.transpose).reject { |_, cells| cells&.all?(&:empty?) }
      Terminal::Table.new(used.to_h(&:first), used.filter_map(&:last).transpose, @palette)
    end

    def spans(section)
      return if section.rows.empty?

      rows = section.rows.map { |span| [span.name, Units.count(span.count), *times(span, SPAN_TIMES)] }
      labels, *first_lines = name_and_numbers(["count", *SPAN_TIMES], rows).lines(within: WIDTH)
      [title(section), labels.to_s, *first_lines.zip(section.rows.map { |span| parts(span) }).flatten.compact]
    end

    def parts(span)
      return if span.parts.fetch(:running, 0) * 100 >= span.average * 99

      shown = span.parts.first(PARTS_SHOWN).take_while { |_, time| time * 100 >= span.average }
      terms = shown.map { |part, time| "#{Units.percent(time, span.average)} #{PART_LABELS.fetch(part, part)}" }
      rest = span.average - shown.sum(&:last)
      terms << "#{Units.percent(rest, span.average)} all else" if rest * 200 >= span.average
      @palette.paint("#{INDENT}on average #{Units.time(span.average)}: #{terms.join(", ")}", :dim)
    end

    def contention(view)
      rows = view.rows.map { |row| [Units.time(row.time), row.share, row.role, row.span.to_s, row.location.to_s, row.detail.to_s] }
      return if rows.empty?

      heading = @palette.paint(Terminal.printable(view.title), :bold)
      [heading, *blame_table(CONTENTION_COLUMNS, rows).lines(within: WIDTH), *dimmed(view.notes)]
    end

    def native(section)
      calls = section.rows.map { |view| NativeText.new(view, @palette, WIDTH).lines }
      left_out = section.total - calls.size
      calls.last&.push("", *dimmed(["#{Units.count(left_out)} more with native samples; --top shows them."])) if left_out.positive?
      calls
    end

    def notes = (["Notes", *dimmed(@view.notes)] if @view.notes.any?)

    def dimmed(sentences) = Terminal.wrap(sentences.join(" "), WIDTH).map { |line| @palette.paint(line, :dim) }

    def threads(section)
      return if section.rows.empty?

      strips = ActivityStrips.new(@palette)
      table = name_and_numbers(THREAD_TIMES, section.rows.map { |thread| [thread.name, *times(thread, THREAD_TIMES)] })
      left = table.lines(within: WIDTH - ActivityStrips::COLUMNS - INDENT.size)
      right = [strips.axis(@view.time_range), *section.rows.map { |thread| strips.draw(thread.activity_strip) }]
      ["#{title(section)}   #{strips.legend}", *left.zip(right).map { |halves| halves.join(INDENT) }]
    end

    def findings(section)
      return if section.rows.empty?

      lines = section.rows.flat_map { |finding| hanging("• ", shortened(finding)) + hanging("  → ", finding.advice) }
      [title(section), *lines]
    end

    def shortened(finding)
      finding.parts.map { |part| part.is_a?(String) ? part : fit_all([part.text], LONGEST_NAME, part.type) }.join
    end

    def fit_all(texts, columns, type)
      whole = texts.map { |text| Terminal.printable(text) }
      return whole if type == :location || !@palette.terminal?

      Terminal::ShortNames.of(whole, columns, type).fetch_values(*whole)
    end

    def hanging(mark, text)
      first, *rest = Terminal.wrap(text, WIDTH - mark.size)
      ["#{mark}#{first}", *rest.map { |line| " " * mark.size + line }]
    end

    def title(section) = @palette.title(section.title, section.rows.size, section.total)

    def times(row, names) = names.map { |name| Units.time(row.public_send(name)) }

    def name_and_numbers(labels, rows)
      Terminal::Table.new({"name" => :name}.merge(labels.to_h { |label| [label, :number] }), rows, @palette)
    end
  end
end
