# frozen_string_literal: true

require_relative "../test_helper"
require_relative "../support/command_line"
require_relative "../support/state_sums"

# The report's sums for each thread and state are Perfetto's, within 0.1%.
class ReportAgreementTest < GvlTest
  include CommandLine
  include StateSums

  Dir.glob("#{ROOT}/examples/*.rb") do |example|
    define_method(:"test_the_example_#{File.basename(example, ".rb")}") do
      assert_sums_agree scenario("ARGV.replace(['out.json']); load #{example.inspect}").path("out.json")
    end
  end

  def test_every_row_of_format_1
    assert_sums_agree "#{ROOT}/test/fixtures/format_1.json"
  end

  def test_a_file_of_the_gvl_tracing_gem_whose_last_slices_never_end
    assert_sums_agree "#{ROOT}/test/fixtures/gvl_tracing_gem.json"
  end

  private

  def assert_sums_agree(path)
    assert_close_sums sums_in_perfetto(path), sums_in_report(gvl_tracing("report", "--json", path).json)
  end
end
