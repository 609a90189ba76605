# frozen_string_literal: true

require "test_helper"
require "support/rails_app"

# Requests and jobs under OpenTelemetry's own instrumentation. Spans are exported only to memory.
class OpenTelemetryInstrumentationTest < GvlTest
  %w[gem_first opentelemetry_first].product(%w[events middleware]).each do |order, rack_style|
    define_method(:"test_ids_and_waits_with_#{order}_and_racks_#{rack_style}") do
      env = {"ORDER" => order, "RACK_STYLE" => rack_style, "OTEL_TRACES_EXPORTER" => "none", "OTEL_LOG_LEVEL" => "error"}
      output = RailsApp.new(scratch, :opentelemetry).run("ruby", File.join(__dir__, "rails/opentelemetry_cases.rb"), env:)

      assert_match(/^[1-9]\d* runs, \d+ assertions, 0 failures, 0 errors, 0 skips/, output)
      refute_includes output, "gvl-tracing:"
    end
  end
end
