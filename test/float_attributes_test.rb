# frozen_string_literal: true

require_relative "test_helper"
require_relative "support/command_line"

# Perfetto misreads a number with more than 19 decimals.
class FloatAttributesTest < GvlTest
  include CommandLine

  random = Random.new(1)
  FLOATS = [0.0005, -0.000731, 0.0001, 0.001, 0.0, Float::MIN, Float::MAX,
    *(-8..20).flat_map { |power| Array.new(10) { random.rand(-1.0..1.0) * 10.0**power } }].freeze

  def test_a_trace_and_its_merge_have_exact_floats_with_at_most_19_decimals
    trace = traced(<<~RUBY).path("out.json")
      #{FLOATS}.each do |value|
        GvlTracing.span("request", attributes: {value:}) { |span| span[:value] = value }
        GvlTracing.mark("moment", attributes: {value:})
      end
    RUBY
    merged = File.join(scratch, "merged.json")
    gvl_tracing("merge", trace, "-o", merged)

    [trace, merged].map { |path| File.read(path) }.each do |json|
      assert_empty json.scan(/\d\.\d{20,}/)
      assert_equal FLOATS.flat_map { |value| [value] * 3 }, JSON.parse(json).filter_map { |row| row.dig("args", "attributes", "value") }
    end
  end
end
