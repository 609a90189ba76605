# frozen_string_literal: true

require_relative "section"

module GvlTracing
  module HTML
    # Each thread's totals, beside its timeline.
    class ThreadsSection < Section
      LEAD = "How long each thread held the GVL, waited for it, and made others wait."
      HINT = "Drag across the timeline to zoom in."
      HELP = "Where slices are too brief to draw, their colours are stacked by share. " \
        "Keys: + and − zoom, ← and → move, 0 shows all, Enter picks the slice in the middle."
      COLUMNS = {"Thread" => "name", "Held" => "number", "Waited" => "number", "Caused" => "number", "Timeline" => "lane"}.freeze

      def markup(lanes)
        threads = @view.threads
        return if threads.rows.empty?

        table = Table.new("threads", COLUMNS)
        threads.rows.each.with_index(1) do |row, number|
          times = [row.held, row.waited, row.caused].map { |time| Table.time(time) }
          table.add("thread-#{number}", Table.cell(row.name), *times, Table.cell(lanes.of_thread(row)))
        end
        range = @view.report.time_range
        timeline = tag(:div, table.markup, id: "timeline", data_from: range.begin, data_to: range.end)
        section("threads", threads.title, [LEAD, " ", tag(:span, HINT, class: "needs-script")],
          tag(:div, legend(lanes.activities), class: "needs-script"), timeline, tag(:div, note(HELP), class: "needs-script"),
          count: shown_of(threads.rows.size, threads.total))
      end
    end
  end
end
