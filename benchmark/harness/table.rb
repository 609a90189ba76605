# frozen_string_literal: true

require_relative "series"

module Bench
  # A finished Race as Markdown: the figures, then the targets.
  class Table
    # Each heading, and how to get its figure from a round, a contender's name and the workload.
    COLUMNS = {
      require: ["`require`, ms", proc { |round, name| round[name].require_time * 1e3 }],
      wall: ["Wall, ms", proc { |round, name| round[name].wall * 1e3 }],
      cpu: ["CPU, ms", proc { |round, name| round[name].cpu * 1e3 }],
      slowdown: ["Wall / untraced", proc { |round, name| round.ratio(:wall, name, "untraced") }],
      wall_each: ["Wall, ns each", proc { |round, name, work| round[name].wall * 1e9 / work.operations }],
      wall_added: ["Wall added, ns each", proc { |round, name, work| round.added(:wall, name) * 1e9 / work.operations }],
      cpu_added: ["CPU added, ns each", proc { |round, name, work| round.added(:cpu, name) * 1e9 / work.operations }],
      stop: ["`stop`, ms", proc { |round, name| round[name].stop_time * 1e3 }],
      arm: ["Arming, µs", proc { |round, name| round[name].arm_time&.*(1e6) }],
      memory: ["Peak RSS growth, MB", proc { |round, name| round[name].memory_growth&.fdiv(1e6) }],
      file: ["File, MB", proc { |round, name| round[name].file_size&.fdiv(1e6) }],
      transitions: ["Transitions in file", proc { |round, name| round[name].transitions }],
      lost: ["Lost events", proc { |round, name| round[name].lost }]
    }.freeze

    def initialize(race, setup)
      @race = race
      @setup = setup
      @workload = race.workload
    end

    def to_s
      tables = @race.contenders.empty? ? [] : [conditions, figures, verdicts]
      absences = @race.absences.map { |name, reason| "Without #{name}: #{reason}." }
      ["## #{@workload.name}", @workload.description, *tables, *absences].join("\n\n")
    end

    private

    def conditions = "#{@setup.machine}. Rounds: #{@race.rounds.size}; median (lowest to highest)."

    def figures
      headings, figures = COLUMNS.fetch_values(*@workload.columns).transpose
      rows = @race.contenders.map do |name|
        cells = figures.map { |figure| cell(Series.over(@race.rounds) { |round| figure.call(round, name, @workload) }) }
        [@setup.label(name), *cells]
      end
      markdown(["Contender", *headings], rows)
    end

    def verdicts
      markdown(["Target", "At most", "Measured", "Verdict"], @workload.targets.map { |target| verdict(target) })
    end

    def verdict(target)
      series = Series.over(@race.rounds, &target.figure)
      row = [target.description, [target.limit, *target.unit].join(" ")]
      return [*row, "", "not measured"] unless series

      measured = target.limit.is_a?(Rational) ? cell(series) { |ratio| fraction(ratio) } : cell(series)
      [*row, measured, target.met_by?(series) ? "met" : "**missed**"]
    end

    def cell(series, &style)
      return "" unless series

      median, min, max = [series.median, series.min, series.max].map(&style || method(:number))
      (min == max) ? median : "#{median} (#{min} to #{max})"
    end

    def fraction(ratio) = (ratio.positive? && ratio < 1) ? "1/#{number(1 / ratio)}" : number(ratio)

    def number(value)
      return format("%d", value) if (value % 1).zero?

      case value.abs.round(2)
      when ...10 then format("%.2f", value)
      when ...100 then format("%.1f", value)
      else format("%.0f", value)
      end
    end

    def markdown(headings, rows)
      widths = [headings, *rows].transpose.map { |column| column.map(&:size).max }
      [headings, widths.map { |width| "-" * width }, *rows]
        .map { |row| "| #{row.zip(widths).map { |text, width| text.ljust(width) }.join(" | ")} |" }
        .join("\n")
    end
  end
end
