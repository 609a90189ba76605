# frozen_string_literal: true

require "minitest/autorun"
require "tempfile"
require_relative "../benchmark/harness/measurement"
require_relative "../benchmark/harness/table"
require_relative "../benchmark/harness/trace_file"
require_relative "../benchmark/harness/workload"

# The benchmark's arithmetic, on given figures. Nothing here is timed.
class BenchmarkTest < Minitest::Test
  Race = Struct.new(:workload, :rounds, :contenders, :absences)
  Setup = Struct.new(:machine) { def label(name) = name }

  WALL_TARGET = "Wall time added, ours / gvl-tracing"

  def test_a_ratio_is_judged_by_its_median_over_the_rounds
    assert_equal ["1/6", "1/10.0 (1/20.0 to 1/2)", "met"], verdict(WALL_TARGET, [1.1, 1.5, 1.05].map { round(wall: _1) })
    assert_equal "**missed**", verdict(WALL_TARGET, [1.1, 1.5, 1.2].map { round(wall: _1) }).last
  end

  def test_a_rival_that_seems_free_does_not_meet_the_target_for_us
    assert_equal "**missed**", verdict(WALL_TARGET, [round(wall: 1.1, rival: 0.9)]).last
  end

  def test_a_target_without_its_rival_is_not_measured
    assert_equal "not measured", verdict(WALL_TARGET, [round(rival: nil)]).last
  end

  def test_loss_in_one_round_misses_the_target
    assert_equal "met", verdict("Events lost", [round, round]).last
    assert_equal "**missed**", verdict("Events lost", [round, round(lost: 1), round]).last
  end

  def test_transitions_that_vanish_without_a_trace_miss_the_target
    assert_equal "met", verdict("Transitions in the file differ", [round]).last
    assert_equal "**missed**", verdict("Transitions in the file differ", [round(transitions: 600_000)]).last
  end

  def test_counts_transitions_and_losses_in_a_file
    Tempfile.create do |file|
      file.write(<<~JSON)
        [
        {"ph":"B","name":"running"},
        {"ph":"E"},
        {"ph":"i","name":"lost_events","args":{"count":40}},
        {"ph": "B", "name": "waiting"}
        ,{"ph":"i","name":"lost_events","args":{"count":2}}
        ]
      JSON
      file.flush

      assert_equal [2, 42], Bench::TraceFile.count(file.path)
    end
  end

  private

  def round(wall: 1.0, rival: 2.0, lost: 0, transitions: 900_000)
    walls = {"untraced" => 1.0, "ours" => wall, "gvl-tracing" => rival}.compact
    Bench::Round.new(walls.transform_values { Bench::Measurement.new(wall: _1, cpu: _1, stop_time: 0.0, lost:, transitions:) })
  end

  # The limit, the measured figure and the verdict in the target's row.
  def verdict(target, rounds)
    race = Race.new(Bench::Workload.build("writes_one_core", 1.0), rounds, ["ours"], {})
    row = Bench::Table.new(race, Setup.new("a machine")).to_s.lines.find { _1.start_with?("| #{target}") }
    row.split("|").map(&:strip).reject(&:empty?).drop(1)
  end
end
