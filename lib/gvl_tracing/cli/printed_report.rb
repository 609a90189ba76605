# frozen_string_literal: true

module GvlTracing
  module CLI
    # A report in the forms that only the commands give it. `top` is the number of rows in each table.
    class PrintedReport < GvlTracing::Report
      public_class_method :new
      public :otlp_requests

      def text_for(io, top: nil, histogram: false)
        return Text.new(@data, io:, top:).to_s if @data.by.empty?

        groups = GroupsText.new(@data, io:, top:)
        histogram ? groups.histograms : groups.table
      end

      def json(top:)
        hash = to_h
        hash.merge!(hash.slice(:blame, :spans, :groups).transform_values { |rows| rows.first(top) }) if top
        "#{Terminal.json(hash)}\n"
      end
    end
  end
end
