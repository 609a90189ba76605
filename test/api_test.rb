# frozen_string_literal: true

require_relative "test_helper"

# What programs written for the gvl-tracing gem rely on.
class ApiTest < GvlTest
  def test_a_block_is_traced_and_gives_its_value
    run = scenario(<<~RUBY)
      before = GvlTracing.running?
      value = GvlTracing.start("out.json") { [:value, GvlTracing.running?] }
      note seen: [before, value, GvlTracing.running?]
    RUBY
    assert_equal [false, [:value, true], false], run[:seen]
    assert_equal %w[started_tracing running stopped_tracing], run.trace.named("Main Thread").states.grep_v("gc").uniq
    assert_empty run.output
  end

  def test_without_a_block_tracing_lasts_until_any_thread_stops_it
    run = scenario(<<~RUBY)
      started = GvlTracing.start("out.json")
      note seen: [started, GvlTracing.running?, named_thread("stopper") { GvlTracing.stop }.value, GvlTracing.running?]
      named_thread("too late") {}.join
    RUBY
    assert_equal [true, true, true, false], run[:seen]
    assert_equal ["Main Thread", "stopper"], run.trace.names
    assert_equal "stopped_tracing", run.trace.named("stopper").states.last
  end

  def test_a_block_that_raises_still_completes_the_trace
    run = scenario(<<~RUBY)
      error = (GvlTracing.start("out.json") { raise IOError, "mine" } rescue $!)
      note seen: [error.class, error.message, GvlTracing.running?]
    RUBY
    assert_equal [IOError, "mine", false], run[:seen]
    assert_equal 1, run.trace.count("stopped_tracing")
  end

  def test_calls_out_of_turn_raise_and_disturb_nothing
    run = scenario(<<~RUBY)
      errors = [(GvlTracing.stop rescue $!)]
      GvlTracing.start("out.json") do
        errors << (GvlTracing.start("second.json") rescue $!) << (GvlTracing.start("out.json") {} rescue $!)
        named_thread("afterwards") {}.join
      end
      note messages: errors.grep(RuntimeError).map(&:message)
    RUBY
    assert_equal ["Tracing not running", "Already started", "Already started"], run[:messages]
    assert_includes run.trace.names, "afterwards"
    refute_path_exists run.path("second.json")
  end

  def test_each_of_many_traces_holds_only_its_own_threads
    run = scenario(%(20.times { |i| GvlTracing.start("\#{i}.json") { named_thread("thread \#{i}") {}.join } }))
    20.times { |i| assert_equal ["Main Thread", "thread #{i}"], run.trace("#{i}.json").names }
  end

  def test_the_familiar_files_can_be_required
    run = scenario(%(require "gvl_tracing/sleep_tracking"; require "gvl-timeline"; note version: GvlTracing::VERSION), flags: ["-w"])
    assert_match(/\A\d+\.\d+\.\d+/, run[:version])
    assert_empty run.output
  end

  def test_the_process_is_named_after_the_ruby_and_its_timeslice
    {nil => "(#{RUBY_VERSION})", "25" => "(#{RUBY_VERSION}, RUBY_THREAD_TIMESLICE=25)"}.each do |timeslice, details|
      rows = traced("", env: {"RUBY_THREAD_TIMESLICE" => timeslice}).trace.rows
      assert_equal "Ruby threads view #{details}", rows.find { |row| row["name"] == "process_name" }.dig("args", "name")
    end
  end

  def test_the_file_has_one_row_a_line
    run = traced("named_thread(%(two\\nlines)) { naps 2 }.join")
    opening, *lines, closing = File.readlines(run.path("out.json"), chomp: true)
    assert_equal %w[[ ]], [opening, closing]
    assert_equal run.trace.rows, lines.map { |line| JSON.parse(line.delete_suffix(",")) }
  end

  def test_a_gz_path_is_compressed
    run = scenario(%(GvlTracing.start("out.json.gz") { File.open(File::NULL, "w") { |io| 5000.times { io.syswrite "x" } } }))
    assert_operator run.trace("out.json.gz").count("waiting"), :>=, 5000
    assert_operator File.size(run.path("out.json.gz")) * 4, :<, Zlib.gunzip(File.binread(run.path("out.json.gz"))).size
  end

  def test_loading_beside_the_other_gem_is_refused
    File.write(other = File.join(scratch, "other.rb"), "module GvlTracing; def self.start(*) = nil; end")
    run = scenario("", flags: ["-r#{other}"], success: false)
    refute_predicate run.status, :success?
    assert_match(/cannot share a process with the gvl-tracing gem.*LoadError/, run.output)
  end
end
