# frozen_string_literal: true

require_relative "section"

module GvlTracing
  module HTML
    # Each span's longest stall. These show a hog even where no other thread waited, as in a test suite.
    class StallsSection < Section
      LEAD = "In a stall, a thread cannot be made to give up the GVL. Every other thread of its process would have to wait that long."
      COLUMNS = {"Code" => "name", "In span" => "text", "At" => "number", "Stall" => "number"}.freeze

      def markup
        stalls = @view.stalls
        return if stalls.rows.empty?

        table = Table.new("stalls", COLUMNS)
        stalls.rows.each.with_index(1) do |row, number|
          site = row.site
          thread = labelled("Ran on", tag(:p, row.thread, " ", timeline_link(row.at, row.at + row.duration, "Show it in the timeline")))
          table.add("stall-#{number}", Table.cell(place(site.location) || quiet("line unknown"), tag(:small, site.method_name)),
            Table.cell(span_link(row.span)), Table.time(row.at), Table.time(row.duration),
            detail: [source(site.location), stack(site.stack), thread])
        end
        section("stalls", stalls.title, LEAD, table.markup, count: shown_of(stalls.rows.size, stalls.total))
      end
    end
  end
end
