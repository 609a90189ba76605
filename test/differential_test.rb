# frozen_string_literal: true

require_relative "test_helper"
require_relative "support/command_line"
require_relative "support/ordinary_programs"

# Each program must print, exit and collect its garbage under every way of recording as it does untraced.
class DifferentialTest < GvlTest
  # Each way's variables, and its code to run first.
  WAYS = {
    output: [{"GVL_TRACING_OUTPUT" => "out.json"}],
    monitor_line: [{"GVL_TRACING_MONITOR" => "10"}],
    flight_recorder: [{"GVL_TRACING_FLIGHT_RECORDER" => "dumps"}],
    listen: [{"GVL_TRACING_LISTEN" => "1"}],
    run: [{}],
    start_and_on_span: [{}, 'GvlTracing.start("out.json"); GvlTracing.on_span {}; GvlTracing.enable_probes'],
    monitor_block: [{}, "GvlTracing.monitor(interval: 0.05) {}"]
  }.freeze

  # A block that runs on a timer could end any wait, so Ruby rightly sees no deadlock beside one. And the block's thread
  # cannot leave a group that was enclosed before it began.
  IMPOSSIBLE = [%i[deadlocks monitor_block], %i[encloses_its_thread_group monitor_block]].freeze

  # What the gem has to say, on the program's own standard error.
  EXPECTED_WARNINGS = {
    closes_every_descriptor: /^gvl-tracing: process \d+ has stopped listening.*\n/,
    forks_in_a_frozen_thread_group: /^gvl-tracing: the monitor has stopped in process.*\n/
  }.freeze

  OrdinaryPrograms::ALL.each do |name, code|
    define_method("test_a_program_that_#{name}") do
      untraced = outcome(name, launch(code, :untraced))
      ways = WAYS.keys.reject { |way| IMPOSSIBLE.include?([name, way]) }

      refute_match(/few_alive.*false|scenario\.rb:\d+:/, untraced.first)
      ways.each { |way| assert_equal untraced, outcome(name, launch(code, way)), way }
    end
  end

  private

  def launch(code, way)
    env, setup = WAYS.fetch(way, [{}])
    flags = (way == :run) ? [CommandLine::COMMAND.last, "run", "--", RbConfig.ruby, "-w"] : ["-w"]
    env = env.merge("GVL_TRACING_SOCKET_DIR" => File.join(scratch, "s"))
    scenario("#{setup}\n#{code}", env:, flags:, success: false, timeout: 30)
  end

  def outcome(name, run)
    output = run.output.gsub(/^gvl-tracing: pid=.*\n/, "").gsub(EXPECTED_WARNINGS.fetch(name, /\A(?!)/), "")
    [output, run.status.exitstatus || run.status.termsig]
  end
end
