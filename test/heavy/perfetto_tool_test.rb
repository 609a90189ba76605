# frozen_string_literal: true

require "minitest/autorun"
require "tempfile"
require_relative "../support/perfetto"

# Other tests trust Perfetto's verdict, so show that a bad trace does get a bad one.
class PerfettoToolTest < Minitest::Test
  def test_counts_and_queries_a_sound_trace
    with_trace(row("B", 1), row("E", 3.5)) do |path|
      check = Perfetto.check(path)
      assert_equal [1, 1, 0, []], [check.threads, check.slices, check.unfinished_slices, check.errors]
      assert_equal [{"name" => "läuft", "dur" => 2500}], Perfetto.sql(path, "select name, dur from slice")
    end
  end

  def test_reports_unfinished_slices_and_rejected_rows
    with_trace(row("B", 1), row("B", 2).except(:ts)) do |path|
      check = Perfetto.check(path)
      assert_equal 1, check.unfinished_slices
      assert_match(/json_tokenizer_failure/, check.errors.join)
    end
  end

  def test_raises_for_a_file_that_is_no_trace
    assert_match(/load failed/, assert_raises(Perfetto::Error) { Perfetto.check(__FILE__) }.message)
  end

  private

  def row(phase, time) = {ph: phase, ts: time, pid: 1, tid: 2, name: "läuft"}

  def with_trace(*rows)
    Tempfile.create(["trace", ".json"]) do |file|
      File.write(file, JSON.generate(rows))
      yield file.path
    end
  end
end
