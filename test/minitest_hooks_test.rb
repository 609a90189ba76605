# frozen_string_literal: true

require "test_helper"

# Without Rails. test/heavy/test_suites_test.rb has Rails, RSpec, Minitest 6 and parallel runs.
class MinitestHooksTest < GvlTest
  def test_nothing_is_recorded_unless_asked
    [nil, "", "0"].each do |value|
      run = suite("def test_nothing = pass", "GVL_TRACING" => value)

      refute_path_exists run.path("tmp")
      refute_includes run.output, "GVL"
    end
  end

  def test_the_hog_ranks_first_though_it_waits_for_no_one
    run = suite(<<~RUBY)
      NUMBERS = Array.new(600_000) { rand }
      def test_hog
        sleeper = Thread.new { loop { sleep 0.001 } }
        Thread.pass until sleeper.stop?
        GvlTracing.span("inner") { 2.times { NUMBERS.sort } }
        sleeper.kill.join
      end
      def test_idle = sleep(0.05)
    RUBY
    worst = summary(run)["waiting_caused"].first

    assert_equal ["Sample#test_hog", "scenario.rb:6", "scenario.rb:9"], [worst["test"], worst["location"], worst.dig("culprit", "location")]
    assert_match(/Waiting caused.*\n.* scenario.rb:6  Sample#test_hog\n +Array#sort at scenario.rb:9\n +from [\d.]+ s of tmp\S+json/, run.output)
    assert_equal worst["test"], summary(run)[(RUBY_VERSION >= "3.3") ? "longest_stall" : "running"].first["test"]
    assert_includes TraceRows.new(worst.dig("trace", "path")).threads.map(&:tid), worst.dig("trace", "tid")
  end

  def test_a_page_is_written_if_asked_for
    run = suite("WORDS = Array.new(600_000) { rand.to_s }\ndef test_hog = WORDS.sort", "GVL_TRACING_HTML" => "1")
    page = File.read(run.path("tmp/gvl_tracing/minitest-report.html"), encoding: "UTF-8")

    assert_includes run.output, "The page is tmp/gvl_tracing/minitest-report.html."
    assert_match(/id="slow-1".*Sample#test_hog/, page)
    assert_match(/id="stall-1".*?scenario.rb:6.*?Array#sort/, page) if RUBY_VERSION >= "3.3"
  end

  def test_a_leaked_thread_is_charged_to_the_test_that_started_it
    run = suite(<<~RUBY)
      i_suck_and_my_tests_are_order_dependent!
      GO = Queue.new
      def test_a_leaker = Thread.new { Thread.new { GO.pop && Thread.current.then { _1.priority = -3 } && loop {} } }.join
      def test_b_victim = GO.push(true).then { 5.times { sleep 0.01 } }
    RUBY
    worst = summary(run)["waiting_caused"].first

    assert_equal ["Sample#test_a_leaker", "scenario.rb:7"], [worst["test"], worst.dig("culprit", "location")]
    assert_operator worst["caused_ms"], :>, 50
  end

  def test_any_name_is_safe_in_files_and_on_the_terminal
    run = suite(<<~'RUBY', "GVL_TRACING_DIR" => "else where/%p")
      ["../../x", "\e[2J\n", "\0", "é" * 5000].each do |name|
        define_method("test_#{name}") { Thread.new { spin 0.12 }.then { |hog| sleep 0.001 while hog.alive? } }
      end
    RUBY

    assert_equal 4, summary(run, "else where/%p")["waiting_caused"].size
    assert_equal 2, Dir.children(run.path("else where/%p")).grep(/\Aminitest-(summary|\h{8}-\d+)\.json\z/).size
    refute_match(/[\e\0]/, run.output)
  end

  def test_names_and_paths_outside_ascii_are_kept_in_the_c_locale
    FileUtils.mkdir(folder = File.join(scratch, "café"))
    File.write(File.join(folder, "naïve_test.rb"), <<~RUBY)
      require "minitest/autorun"
      require "gvl_tracing/minitest"
      class Sample < Minitest::Test
        WORDS = Array.new(600_000) { rand.to_s }
        def test_déjà = puts(assert_raises(Minitest::Assertion) { assert_no_gvl_stall(0.02) { WORDS.sort } }.message)
      end
    RUBY
    run = scenario(%(Dir.chdir("../café"); load File.join(Dir.pwd.b, "naïve_test.rb".b)),
      env: {"GVL_TRACING" => "1", "MT_NO_PLUGINS" => "1", "LC_ALL" => "C"}, flags: ["-I", minitest])

    assert_match(/Array#sort at naïve_test.rb:5 kept it/, run.output)
    assert_equal ["Sample#test_déjà", "naïve_test.rb:5"], summary(run, "../café/tmp/gvl_tracing")["running"].first.values_at("test", "location")
    refute_includes run.output, "gvl-tracing:"
  end

  def test_an_unwritable_folder_is_warned_of_once_and_fails_no_test
    run = suite("3.times { |number| define_method(:\"test_\#{number}\") { pass } }", "GVL_TRACING_DIR" => "scenario.rb/below")

    assert_equal 1, run.output.scan("gvl-tracing:").size, run.output
    assert_includes run.output, "3 runs, 3 assertions, 0 failures, 0 errors"
  end

  # As minitest-reporters does.
  def test_a_library_may_wrap_run_with_aliases
    run = suite(<<~RUBY)
      Minitest::Test.class_eval do
        alias_method :plain_run, :run
        def run = plain_run.tap { puts "wrapped" }
      end
      def test_nothing = pass
    RUBY

    assert_equal [1, 1], [run.output.scan("wrapped").size, summary(run)["tests"]]
  end

  def test_tests_may_trace_and_fork_and_a_run_replaces_the_last
    env = {"GVL_TRACING_DIR" => File.join(scratch, "traces")}
    runs = Array.new(2) { suite(%(def test_own = GvlTracing.start("out.json", fork: :ignore) { Process.wait(fork {}) }), env) }

    assert_equal [1, 1], runs.map { |run| run.output.scan("GVL tracing: 1 test in 1 trace").size }
    assert_equal 2, Dir.children(env["GVL_TRACING_DIR"]).size
    refute_empty runs.last.trace.threads
  end

  def test_a_run_keeps_the_trace_that_another_run_is_writing
    File.open(File.join(scratch, "minitest-0123abcd-1.json"), "w") do |other|
      other.flock(File::LOCK_EX)
      File.utime(0, 0, other.path)
      suite("def test_nothing = pass", "GVL_TRACING_DIR" => scratch)

      assert_path_exists other.path
    end
  end

  private

  def minitest = File.dirname($LOAD_PATH.resolve_feature_path("minitest").last)

  # The body begins on line 5.
  def suite(body, env = {})
    scenario(<<~RUBY, env: {"GVL_TRACING" => "1", "MT_NO_PLUGINS" => "1", **env}, flags: ["-I", minitest])
      require "minitest/autorun"
      require "gvl_tracing/minitest"

      class Sample < Minitest::Test
      #{body}
      end
    RUBY
  end

  def summary(run, folder = "tmp/gvl_tracing") = JSON.parse(File.read(run.path("#{folder}/minitest-summary.json"), encoding: "UTF-8"))
end
