# frozen_string_literal: true

require_relative "test_helper"
require_relative "support/stalling"

class FlightRecorderTest < GvlTest
  def stalling(code, **options, &) = scenario("#{Stalling.require_helpers}\n#{code}", **options, &)

  def dumps_of(run) = Dir.glob("dumps/*", base: run.dir).sort

  def the_dump(run)
    assert_equal 1, dumps_of(run).size, run.output
    run.trace(dumps_of(run).first)
  end

  def trigger_marks(trace) = trace.in_category("mark").select { |row| row["name"].start_with?("flight recorder") }

  # The stall is CPU time, and short, since a loaded machine could stretch a longer one past the deadline of 5 s.
  def test_one_stall_makes_one_dump_that_names_the_call_and_the_delayed_requests
    run = stalling(<<~RUBY)
      flight = GvlTracing.flight_recorder("dumps", cooldown: 0, dump_on: {hold: 0.2, wait: 0.22, span: 0.22})
      %w[a b].each { serve(_1) }
      named_thread("hog") { GvlTracing.span("export") { Hog.keep_gvl(0.3) } }.join
      await_dumps(1)
      sleep 0.2
      flight.stop
      note report: GvlTracing::Report.load(*dumps).to_h
    RUBY
    trace = the_dump(run)
    assert_equal({span: "export", method: "Hog.keep_gvl", kind: "c_call"}, run[:report][:blame].first.slice(:span, :method, :kind))
    assert_equal ["GET /a", "GET /b"], run[:report][:spans].select { |span| span[:waited_ms] > 150 }.map { |span| span[:name] }.sort
    assert_equal 1, trigger_marks(trace).size
  end

  def test_the_mark_says_what_fired_and_on_which_thread
    {hold: "hog", wait: "a"}.each do |trigger, thread|
      trace = the_dump(stalling(<<~RUBY))
        serve("a")
        GvlTracing.flight_recorder("dumps", dump_on: {#{trigger}: 0.3})
        named_thread("hog") { sleep 0.05; Hog.keep_gvl(0.5) }.join
      RUBY
      mark = trigger_marks(trace).first
      assert_equal "flight recorder: #{trigger}", mark["name"]
      assert_equal trace.named(thread).tid, mark.dig("args", "tid")
      assert_equal 300, mark.dig("args", "attributes", "limit_ms")
      assert_operator mark.dig("args", "attributes", "elapsed_ms"), :>=, 300
    end
  end

  def test_a_hold_that_delays_no_one_fires_nothing
    run = stalling(<<~RUBY)
      GvlTracing.flight_recorder("dumps", dump_on: {hold: 0.05, wait: 0.05})
      Hog.keep_gvl(0.2)
    RUBY
    assert_empty Dir.children(run.path("dumps"))
  end

  def test_a_span_fires_while_it_is_still_open
    run = stalling(<<~RUBY)
      GvlTracing.flight_recorder("dumps", dump_on: {span: 0.05})
      GvlTracing.span("stuck") { await_dumps(1) }
    RUBY
    assert_equal ["cut"], the_dump(run).in_category("span").filter_map { |row| row.dig("args", "end") }
  end

  def test_after_many_wraps_a_dump_has_every_thread_from_its_first_instant
    run = scenario(<<~RUBY)
      flight = GvlTracing.flight_recorder("dumps", max_bytes: 32 * 1024)
      named_thread("idle") { GvlTracing.span("long job") { sleep } }
      sleep 0.01 until Thread.list.last.stop?
      20_000.times { |i| GvlTracing.span("step \#{i}") { Thread.pass } }
      note path: flight.dump
    RUBY
    trace = the_dump(run)
    spans = trace.in_category("span").map { |row| row["name"] }
    assert_equal run.path(dumps_of(run).first), run[:path]
    assert_equal [[0, "sleeping"]], trace.named("idle").of("sleeping", "unknown").map { |slice| [slice.from, slice.name] }
    assert_equal ["long job", "step 19999"], spans & ["long job", "step 15000", "step 19999"]
  end

  def test_a_dump_is_as_long_as_the_window_and_says_when_it_began
    run = scenario(<<~RUBY)
      flight = GvlTracing.flight_recorder("dumps", window: 0.2)
      GvlTracing.mark("too old")
      naps(150)
      before = now
      flight.dump("out.json.gz")
      note span: before..now
    RUBY
    trace = run.trace("out.json.gz")
    assert_in_delta 200_000, trace.rows.last["ts"], 0.001
    assert_includes run[:span], trace.metadata["origin_monotonic_ns"] / 1e9 + 0.2
    assert_equal ["flight recorder: request"], trace.in_category("mark").map { |row| row["name"] }
  end

  def test_the_cooldown_holds_back_further_dumps
    run = stalling(<<~RUBY)
      GvlTracing.flight_recorder("dumps", dump_on: {span: 0.01})
      [0.6, 0.03].each { |seconds| GvlTracing.span("slow") { sleep seconds }; await_dumps(1) }
    RUBY
    the_dump(run)
  end

  def test_only_its_own_oldest_dumps_are_deleted
    run = scenario(<<~RUBY)
      flight = GvlTracing.flight_recorder("dumps", max_files: 2)
      File.write("dumps/gvl-20200101T000000.000000Z-1-hold.json", "another's")
      replaced = flight.dump
      File.write(replaced, "mine now")
      note kept: [replaced, flight.dump("dumps/named.json"), *Array.new(4) { flight.dump }.last(2)]
    RUBY
    assert_equal ["gvl-20200101T000000.000000Z-1-hold.json", *run[:kept].map { File.basename(_1) }].sort, Dir.children(run.path("dumps")).sort
    written = Time.utc(*File.basename(run[:kept].last).match(/\Agvl-(....)(..)(..)T(..)(..)(..)/).captures)
    assert_in_delta File.mtime(run[:kept].last), written, 30
  end

  def test_threads_may_dump_at_once
    run = scenario(<<~RUBY)
      flight = GvlTracing.flight_recorder("dumps")
      Array.new(5) { Thread.new { flight.dump } }.each(&:join)
    RUBY
    assert_equal [1] * 5, dumps_of(run).map { |name| trigger_marks(run.trace(name)).size }
  end

  def test_a_folder_that_fails_later_is_warned_of_once_and_recording_goes_on
    run = stalling(<<~RUBY)
      flight = GvlTracing.flight_recorder("dumps", cooldown: 0, dump_on: {span: 0.01})
      Dir.rmdir("dumps")
      3.times { GvlTracing.span("slow") { sleep 0.02 }; sleep 0.2 } # Far enough apart to be three dumps.
      sleep 0.01 until File.size?("output.txt")
      note error: (flight.dump rescue $!.class)
      flight.dump("out.json")
    RUBY
    assert_match(/\Agvl-tracing: the flight recorder could not write a dump into .*dumps: No such file.*\n.*dumped to .*out.json\n\z/, run.output)
    assert_equal Errno::ENOENT, run[:error]
    assert_equal 3, run.trace.in_category("span").count { |row| row["ph"] == "e" }
  end

  def test_a_dump_that_cannot_be_finished_leaves_nothing
    run = scenario(<<~RUBY)
      flight = GvlTracing.flight_recorder("dumps")
      1000.times { GvlTracing.span("step") {} }
      Process.setrlimit(:FSIZE, 10_000)
      note error: (flight.dump rescue $!.class)
    RUBY
    assert_equal Errno::EFBIG, run[:error]
    assert_empty Dir.children(run.path("dumps"))
  end

  def test_bad_input_is_refused_by_name
    run = scenario(<<~'RUBY')
      def refusal
        yield
      rescue => error
        "#{error.class}: #{error.message}"
      end
      File.write("file", "")
      File.mkfifo("pipe")
      options = [{window: 0}, {window: Float::NAN}, {max_bytes: 10}, {cooldown: -1}, {max_files: 0}, {dump_on: {gc: 1}}, {dump_on: {wait: "1"}}]
      note options: options.map { |option| refusal { GvlTracing.flight_recorder("never", **option) } }, made: File.exist?("never")
      note folders: ["file", "file/under", "", 7].map { |dir| refusal { GvlTracing.flight_recorder(dir) } }
      flight = GvlTracing.flight_recorder("dumps")
      note paths: ["pipe", "dumps", "missing/out.json"].map { |path| refusal { flight.dump(path) } }
      note stops: [flight.stop, flight.stop], stopped: refusal { flight.dump }
    RUBY
    assert_equal %w[window window max_bytes cooldown max_files dump_on dump_on[:wait]], run[:options].map { _1[/\AArgumentError: (\S+) must be/, 1] }
    refute run[:made]
    assert_equal %w[Errno::ENOTDIR Errno::ENOTDIR Errno::ENOENT TypeError], run[:folders].map { _1[/\A(\S+): .*the flight recorder/, 1] }
    assert_equal %w[ArgumentError Errno::EISDIR Errno::ENOENT], run[:paths].map { _1[/\A(\S+): /, 1] }
    assert_equal [[nil, nil], "GvlTracing::Error: the flight recorder has been stopped"], [run[:stops], run[:stopped]]
  end

  def test_a_child_has_a_window_of_its_own_beside_a_trace
    run = scenario(<<~RUBY)
      flight = GvlTracing.flight_recorder("dumps", dump_on: {span: 0.01})
      GvlTracing.start("out.json")
      GvlTracing.mark("parent")
      note child: Process.wait(fork { GvlTracing.span("child") { sleep 0.02 } })
      flight.dump("parent.json")
    RUBY
    trace = the_dump(run)
    assert_equal [run[:child]], trace.threads.map(&:pid)
    assert_equal ["flight recorder: span"], trace.in_category("mark").map { |row| row["name"] }
    assert_equal ["parent"], run.trace("parent.json").in_category("mark").map { |row| row["name"] } & run.trace.in_category("mark").map { |row| row["name"] }
  end

  def test_it_goes_on_in_a_daemon
    run = scenario(<<~RUBY)
      reader, writer = IO.pipe
      fork do
        flight = GvlTracing.flight_recorder("dumps")
        Process.daemon(false, true)
        flight.dump
        writer.print Process.pid
      end
      writer.close
      note daemon: reader.read.to_i
    RUBY
    assert_equal [run[:daemon]], the_dump(run).threads.map(&:pid)
  end

  def test_the_environment_starts_it
    env = {"GVL_TRACING_FLIGHT_RECORDER" => "dumps", "GVL_TRACING_FLIGHT_OPTIONS" => "span=20ms, max_bytes=1M,window=2.5"}
    trace = the_dump(scenario('GvlTracing.span("slow") { sleep 0.03 }', env:))
    assert_equal 20, trigger_marks(trace).first.dig("args", "attributes", "limit_ms")

    run = scenario("", env: env.merge("GVL_TRACING_FLIGHT_OPTIONS" => "hold=soon"), success: false)
    assert_includes run.output, 'GVL_TRACING_FLIGHT_OPTIONS cannot hold "hold=soon"'
  end
end
