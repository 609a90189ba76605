# frozen_string_literal: true

require_relative "test_helper"

# How a dump makes itself known: the flight recorder's block, and its line on standard error.
class DumpBlockTest < GvlTest
  SLOW = 'GvlTracing.span("slow") { sleep 0.02 }'

  def files_of(run) = Dir.glob(run.path("dumps/*")).sort

  def test_each_dump_is_logged_once_and_given_to_the_block_when_it_is_whole
    run = scenario(<<~'RUBY')
      calls = Queue.new
      flight = GvlTracing.flight_recorder("dumps", dump_on: {span: 0.01}) { |dump| calls << [dump.to_h, File.read(dump.path)[-3..]] }
      named_thread("web") { GvlTracing.span("unrouted") { |span| sleep 0.02; span.name = "GET /\n" } }.join
      note triggered: calls.pop, path: flight.dump("mine.json"), asked: calls.pop, threads: Thread.list.size
      flight.stop
      note more: calls.size
    RUBY
    dump, ending = run[:triggered]
    assert_equal [files_of(run), :span, 0.01, "\n]\n"], [[dump[:path]], dump[:trigger], dump[:limit], ending]
    assert_operator dump[:duration], :>=, 0.02
    assert_equal %(thread "web" was in span "GET /\\n" for #{(dump[:duration] * 1000).round} ms), dump[:message]
    assert_equal({path: run[:path], trigger: :request, duration: nil, limit: nil, message: "the program asked for a dump"}, run[:asked].first)
    assert_equal [dump, run[:asked].first].map { "gvl-tracing: #{_1[:message]}; dumped to #{_1[:path]}\n" }, run.output.lines
    assert_equal [1, 0], [run[:threads], run[:more]]
  end

  def test_a_pending_dump_reaches_the_block_on_stop_and_at_exit_in_its_own_process
    run = scenario(<<~RUBY)
      flight = GvlTracing.flight_recorder("dumps", dump_on: {span: 0.01}) { |dump| File.write("called.\#{Process.pid}", dump.path, mode: "a") }
      note child: Process.wait(fork { #{SLOW} })
      #{SLOW}
      flight.stop
      note called: File.exist?("called.\#{Process.pid}")
    RUBY
    assert run[:called]
    [run[:child], run.pid].each { |pid| assert_equal files_of(run).grep(/-#{pid}-span/), [File.read(run.path("called.#{pid}"))] }
  end

  def test_a_block_that_raises_or_is_killed_gets_every_later_dump
    run = scenario(<<~RUBY)
      Thread.abort_on_exception = true
      calls = Queue.new
      faults = [-> { raise "boom" }, -> { exit }, -> { Thread.current.kill }, -> {}]
      flight = GvlTracing.flight_recorder("dumps") { |dump| calls << dump.path; faults.shift.call }
      note paths: Array.new(4) { flight.dump }, called: Array.new(4) { calls.pop }
    RUBY
    assert_equal [files_of(run)] * 2, [run[:paths], run[:called]]
    assert_equal ["gvl-tracing: a flight recorder's block failed with RuntimeError: boom (said only once)\n"], run.output.lines.grep_v(/dumped to/)
  end

  def test_dumps_go_on_while_the_block_hangs_and_it_gets_them_afterwards
    run = scenario(<<~RUBY)
      calls, gate = Queue.new, Queue.new
      flight = GvlTracing.flight_recorder("dumps", cooldown: 0, dump_on: {span: 0.01}) { |dump| calls << dump.path; gate.pop }
      (1..3).each { |count| #{SLOW}; sleep 0.01 until Dir["dumps/*"].size == count }
      note first: calls.pop, meanwhile: calls.size
      gate.close
      flight.stop
      note later: Array.new(calls.size) { calls.pop }
    RUBY
    assert_equal [0, files_of(run)], [run[:meanwhile], [run[:first], *run[:later]]]
  end

  def test_the_block_may_stop_the_recorder
    run = scenario(<<~RUBY)
      stopped = Queue.new
      flight = GvlTracing.flight_recorder("dumps", dump_on: {span: 0.01}) { stopped << flight.stop }
      #{SLOW}
      stopped.pop
      note error: (flight.dump rescue $!.message)
    RUBY
    assert_equal "the flight recorder has been stopped", run[:error]
  end

  def test_the_variables_log_without_a_ruby_thread_but_not_into_captured_output
    env = {"GVL_TRACING_FLIGHT_RECORDER" => "dumps", "GVL_TRACING_FLIGHT_OPTIONS" => "span=10ms,lock=1,pool=1"}
    run = scenario(<<~RUBY, env:)
      note executed: IO.popen([RbConfig.ruby, "-rgvl-tracing", "-e", #{SLOW.dump}], err: [:child, :out], &:read)
      note forked: IO.popen("-") { |io| io ? io.read : (STDERR.reopen(STDOUT); #{SLOW}; exit!) }
      #{SLOW}
      note threads: ObjectSpace.each_object(Thread).count
    RUBY
    assert_equal ["", "", 1, 3], [run[:executed], run[:forked], run[:threads], files_of(run).size]
    assert_match(/\Agvl-tracing: thread "Main Thread" was in span "slow" for \d+ ms; dumped to \S+-#{run.pid}-span.json\n\z/, run.output)
  end
end
