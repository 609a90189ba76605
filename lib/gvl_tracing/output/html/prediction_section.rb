# frozen_string_literal: true

require_relative "section"

module GvlTracing
  module HTML
    # What other numbers of threads would do to this load.
    class PredictionSection < Section
      LEAD = "The recorded work, replayed in a model of the server under other settings."

      def markup
        prediction = @view.report.prediction or return

        table = Table.new("prediction", prediction.columns.each_with_index.to_h { |label, index| [label.sub(/\A[a-z]+\z/, &:capitalize), index.zero? ? "name" : "number"] })
        prediction.rows.each.with_index(1) do |row, number|
          first, *others = row.cells
          badges = [(tag(:span, "as recorded", class: "badge") if row.current), (tag(:span, "recommended", class: "badge best") if row.recommended)]
          table.add("scenario-#{number}", Table.cell(first, " ", badges), *others.map { |text| Table.cell(text) })
        end
        section("prediction", "Prediction", LEAD, tag(:p, prediction.headline, class: "advice"), table.markup,
          note("Recorded: #{prediction.recorded}. Replayed: #{prediction.replayed}."), prediction.notes.map { note(_1) })
      end
    end
  end
end
