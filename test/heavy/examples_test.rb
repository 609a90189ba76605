# frozen_string_literal: true

require_relative "../test_helper"
require_relative "../support/perfetto"

class ExamplesTest < GvlTest
  # Every other phase either ends a slice or makes none.
  OPENING_PHASES = %w[B b X i I n].freeze

  Dir.glob("#{ROOT}/examples/*.rb").each do |example|
    define_method(:"test_perfetto_imports_#{File.basename(example, ".rb")}") do
      assert_imported scenario(%(ARGV.replace(["out.json"]); load #{example.dump})), "out.json"
    end
  end

  def test_perfetto_imports_a_compressed_trace_with_gaps_and_the_os_view
    assert_imported scenario(<<~RUBY, env: MN_THREADS), "out.json.gz"
      GvlTracing.start("out.json.gz", os_threads_view_enabled: true, buffer_size: 1024) do
        Array.new(3) { Thread.new { File.open(File::NULL, "w") { |io| 5000.times { io.syswrite "x" } } } }.each(&:join)
      end
    RUBY
  end

  private

  def assert_imported(run, name)
    written = run.trace(name).rows.count { |row| OPENING_PHASES.include?(row["ph"]) }
    imported = Perfetto.check(run.path(name))
    assert_empty imported.errors
    assert_equal [written, 0, 0], [imported.slices, imported.unfinished_slices, imported.overlapping_slices]
    assert_operator written, :>, 10
  end
end
