# frozen_string_literal: true

require_relative "section"

module GvlTracing
  module HTML
    # The slowest requests, jobs or other instances. Each opens into its timeline, and the causes of its waits.
    class SlowestSection < Section
      LEAD = "Single requests, jobs or tests, with their queue time. Open one to see where each millisecond went, and who made it wait."
      COLUMNS = {"Span" => "name", "Thread" => "text", "At" => "number", "Took" => "number", "Where its time went" => "parts"}.freeze
      CAUSES_SHOWN = 5

      def markup(lanes)
        slowest = @view.slowest
        return if slowest.rows.empty?

        table = Table.new("slowest", COLUMNS)
        longest = slowest.rows.map(&:total).max.to_i
        slowest.rows.each.with_index(1) { |instance, number| add(table, "slow-#{number}", instance, longest, lanes) }
        parts = slowest.rows.flat_map { |instance| instance.row.parts.select { |_, time| time.positive? }.keys }
        notes = (@view.explanation.notes - @view.report.notes - @view.report.findings.rows.map(&:message)).map { note(_1) }
        section("slowest", slowest.title, LEAD, legend(parts), table.markup, notes, count: shown_of(slowest.rows.size, slowest.total))
      end

      private

      def add(table, id, instance, longest, lanes)
        row = instance.row
        parts = row.parts.select { |_, time| time.positive? }.sort_by { |_, time| -time }
        largest = parts.first&.then { |part, time| "#{Units.percent(time, instance.total)} #{Naming::PARTS.fetch(part)}" }
        breakdown = parts.map { |part, time| part_item(part, time, instance.total, causes(instance, part)) }
        table.add(id, Table.cell(row.name), Table.cell(instance.thread), Table.time(row.at),
          Table.cell("#{"≥ " unless instance.whole?}#{Units.time(instance.total)}", value: instance.total),
          Table.cell(bar(row.parts, longest), tag(:small, largest), value: instance.total),
          detail: [timeline(instance, lanes), tag(:div, tag(:ul, breakdown, class: "breakdown"), class: "wide")])
      end

      def timeline(instance, lanes)
        row = instance.row
        from = row.at - row.parts.fetch(:queue)
        facts = tag(:p, instance.facts, ". ", timeline_link(from, from + instance.total, "Show the other threads at that time"))
        tag(:div, facts, lanes.of_instance(row, from, from + instance.total), class: "wide")
      end

      def causes(instance, part)
        all = instance.causes.select { |cause| cause.part == part }
        shown = all.first(CAUSES_SHOWN).take_while { |cause| cause.equal?(all.first) || cause.time * 100 >= instance.total }
        lines = shown.map do |cause|
          id = @addresses.culprit(part:, span: cause.span, location: cause.location, lock: cause.lock) || @addresses.span(cause.span)
          cause_line(cause.time, link(id, cause.with(location: cause.location&.then { @code.short(_1) }).description))
        end
        others = all.drop(shown.size)
        lines << cause_line(others.sum(&:time), "from #{Units.counted(others.size, "smaller cause")}") if others.any?
        instance.unexplained[part]&.then { |time| lines << cause_line(time, Explanation::NOBODY.fetch(part)) }
        lines
      end

      def cause_line(time, words) = tag(:p, tag(:b, Units.time(time)), " ", tag(:span, words), class: "cause")
    end
  end
end
