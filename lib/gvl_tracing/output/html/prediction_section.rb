# frozen_string_literal: true

require_relative "section"

module GvlTracing
  module HTML
    # What other numbers of threads would do to this load.
    class PredictionSection < Section
      def markup
        prediction = @view.report.prediction or return

        table = Table.new("prediction", prediction.columns.each_with_index.to_h { |label, index| [label, index.zero? ? "name" : "number"] })
        prediction.rows.each.with_index(1) do |row, number|
          first, *others = row.cells
          badges = [(tag(:span, "as recorded", class: "badge") if row.current), (tag(:span, "recommended", class: "badge best") if row.recommended)]
          table.add("scenario-#{number}", Table.cell(first, " ", badges), *others.map { |text| Table.cell(text) })
        end
        section("prediction", "Prediction", prediction.headline, (table.markup if prediction.rows.any?), prediction.notes.map { note(_1) })
      end
    end
  end
end
