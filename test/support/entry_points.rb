# frozen_string_literal: true

# Defines a test for each public entry point, which interrupts it `count` times. Each has its set-up and its call.
module EntryPoints
  RECORDING = 'GvlTracing.on_span { |span| span.duration.round }; GvlTracing.start("/dev/null")'
  REPORT = 'GvlTracing.start("t.json") { GvlTracing.span("s") {} }'

  CORE = {
    start_with_a_block: ["", 'GvlTracing.start("out.json") {}'],
    start_and_stop: ["", 'GvlTracing.start("out.json"); GvlTracing.running?; GvlTracing.stop'],
    span_and_mark: [
      "#{RECORDING}; value = Class.new { def to_s = 1.to_s }.new",
      'GvlTracing.span("s", attributes: {value:}) { |span| span[:late] = value; GvlTracing.mark("m", attributes: {value:}) }'
    ],
    failing_callback: ['GvlTracing.on_span { raise "own" }; $VERBOSE = nil', 'GvlTracing.span("s") {}'],
    on_span: ["", "GvlTracing.on_span {}.stop"],
    measure: ["", "GvlTracing.measure {}"],
    monitor: ["", "GvlTracing.monitor(interval: 60) {}.stop"],
    monitor_readings: ["monitor = GvlTracing.monitor", "monitor.waited; monitor.waiting; monitor.thread_waited; monitor.report"],
    flight_recorder: ["", 'GvlTracing.flight_recorder("dumps").stop'],
    flight_recorder_with_a_block: ["", 'GvlTracing.flight_recorder("dumps") {}.stop'],
    dump: ['flight = GvlTracing.flight_recorder("dumps", window: 0.01)', 'flight.dump("dump.json")'],
    listen: ["", "GvlTracing.listen.stop"],
    probes: ["", "GvlTracing.enable_probes; GvlTracing.disable_probes"],
    report: [REPORT, 'GvlTracing::Report.load("t.json").then { |report| [report.to_s, report.to_h, report.export(:pprof)] }'],
    thread_name: [RECORDING, 'Thread.current.name = "renamed"'],
    sidekiq: [
      "#{RECORDING}; require 'gvl_tracing/sidekiq'",
      'GvlTracing::Sidekiq::Middleware.new.call(Object.new, {"jid" => "1", "enqueued_at" => 1.0}, "default") {}'
    ],
    stall_assertion: ["require 'gvl_tracing/runtime/stall_check'", "GvlTracing.const_get(:StallCheck).new(5).run {}"],
    test_suite: [
      "require 'gvl_tracing/integrations/suite'; suite = GvlTracing.const_get(:Suite).new('minitest'); suite.around(-> { ['a.rb', 1, 'a'] }) {}",
      "suite.around(-> { ['a.rb', 1, 'a'] }) {}"
    ]
  }.freeze

  # The block gives a scenario's further variables.
  def interrupt_each(entry_points, count, &variables)
    entry_points.each do |name, (setup, call)|
      define_method("test_no_interrupt_is_lost_in_#{name}") do
        env = {"GVL_TRACING_SOCKET_DIR" => File.join(scratch, "s"), **variables&.call.to_h}
        run = scenario(<<~RUBY, timeout: 600, env:)
          require #{File.join(__dir__, "interrupting.rb").dump}
          #{setup}
          note lost: Interrupting.new(#{Minitest.seed}).lost_in(#{count}) { #{call} }
        RUBY

        assert_empty run[:lost]
      end
    end
  end
end
