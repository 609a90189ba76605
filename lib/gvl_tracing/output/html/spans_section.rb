# frozen_string_literal: true

require_relative "section"

module GvlTracing
  module HTML
    # Each span name's percentiles and parts.
    class SpansSection < Section
      LEAD = "A span is a named piece of work, such as a route, a job or a test. Half of them took longer than p50, and one in " \
        "a hundred longer than p99. Waited and caused are totals, for the GVL."
      COLUMNS = {"Span" => "name", "Count" => "number", "p50" => "number", "p99" => "number", "Total" => "number",
                 "Waited" => "number", "Caused" => "number", "Where its time goes" => "parts"}.freeze
      CULPRITS_SHOWN = 5

      def markup
        spans = @view.spans
        return if spans.rows.empty?

        table = Table.new("spans", COLUMNS)
        spans.rows.each do |row|
          times = [row.p50, row.p99, row.total, row.waited, row.caused].map { |time| Table.time(time) }
          table.add(@addresses.span(row.name).to_s, Table.cell(row.name), Table.cell(Units.count(row.count), value: row.count),
            *times, parts(row), detail: [average(row), culprits(row), instances(row)])
        end
        section("spans", spans.title, LEAD, legend(spans.rows.flat_map { _1.parts.keys }), table.markup,
          count: shown_of(spans.rows.size, spans.total))
      end

      private

      # It sorts by the share that is spent waiting for other threads.
      def parts(row)
        largest = row.parts.first&.then { |part, time| "#{Units.percent(time, row.average)} #{Naming::PARTS.fetch(part)}" }
        waiting = Explanation::WAITS.sum { |part| row.parts.fetch(part, 0) }
        Table.cell(bar(row.parts, row.average), tag(:small, largest), value: (1000 * waiting).div([row.average, 1].max))
      end

      def average(row)
        items = row.parts.map do |part, time|
          resource = @addresses.resource(part) if part != :gvl || @view.blame.rows.any?
          part_item(part, time, row.average, (tag(:p, link(resource, "Who caused such waits"), class: "cause") if resource))
        end
        labelled("On average #{Units.time(row.average)}", tag(:ul, items, class: "breakdown"))
      end

      def culprits(row)
        items = @addresses.culprits_in(row.name).select(&:location).first(CULPRITS_SHOWN).map { |one| tag(:li, link(one.id, place(one.location))) }
        labelled("Where it made others wait", tag(:ul, items)) if items.any?
      end

      def instances(row)
        items = @view.slowest.rows.each_with_index.filter_map do |instance, index|
          tag(:li, link("slow-#{index + 1}", Units.time(instance.total))) if instance.row.name == row.name
        end
        labelled("Among the slowest", tag(:ul, items, class: "inline")) if items.any?
      end
    end
  end
end
