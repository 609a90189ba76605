# frozen_string_literal: true

require_relative "test_helper"
require "gvl_tracing"

# How the GVL_TRACING_* variables are read.
class EnvironmentTest < GvlTest
  Parse = GvlTracing.const_get(:Parse)
  SWITCHES = %w[GVL_TRACING GVL_TRACING_OUTPUT GVL_TRACING_FLIGHT_RECORDER GVL_TRACING_MONITOR GVL_TRACING_LISTEN
    GVL_TRACING_PROBES].freeze

  def test_booleans_are_read_as_people_type_them
    assert_equal [true], ["1", "true", "TRUE", "Yes", "on", " 1\r"].map { |text| Parse.boolean(text) }.uniq
    assert_equal [false], ["0", "false", "False", "no", "OFF", "", " "].map { |text| Parse.boolean(text) }.uniq
    assert_equal [nil], ["2", "maybe", "\xFF", "1 1"].map { |text| Parse.boolean(text) }.uniq
  end

  def test_durations_are_read_as_people_type_them
    {"10" => 10, "10s" => 10, "10 S\r" => 10, ".5" => 0.5r, "250ms" => 0.25r, "5us" => 0.000005r, "1.5m" => 90, "1h" => 3600}.each do |text, seconds|
      assert_equal seconds, Parse.seconds(text), text
    end
    assert_equal [nil], ["", "-1", "1,5", "1e3", "10x", "s", "9" * 20, "\xFF"].map { |text| Parse.seconds(text) }.uniq
  end

  def test_every_switch_can_be_set_to_off
    %w[no false OFF 0].each do |off|
      run = scenario(<<~RUBY, env: SWITCHES.to_h { |variable| [variable, off] })
        require "gvl_tracing/integrations/suite"
        note on: [GvlTracing.const_get(:Native).recording?, GvlTracing.const_get(:Suite).wanted?]
      RUBY

      assert_equal [[false, false], %w[notes.bin output.txt scenario.rb], ""], [run[:on], Dir.children(run.dir).sort, run.output]
    end
  end

  def test_a_wrong_value_is_named_before_any_file_is_touched
    good = {"GVL_TRACING_OUTPUT" => "out.json", "GVL_TRACING_FLIGHT_RECORDER" => "dumps"}
    {
      "GVL_TRACING_MONITOR" => "48h", "GVL_TRACING_LISTEN" => "maybe", "GVL_TRACING_FLIGHT_OPTIONS" => "hold=soon",
      "GVL_TRACING_BACKEND" => "fast", "GVL_TRACING_OUTPUT" => "true", "GVL_TRACING_FLIGHT_RECORDER" => "1"
    }.each do |variable, value|
      run = scenario("", env: good.merge(variable => value), success: false)

      assert_match(/#{variable} (must be|cannot hold)/, run.output)
      assert_equal %w[output.txt scenario.rb], Dir.children(run.dir).sort
    end
  end
end
