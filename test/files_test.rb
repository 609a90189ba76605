# frozen_string_literal: true

require_relative "test_helper"
require_relative "support/command_line"

# No trace is destroyed by another: not by a second writer, an exec, or a pid that comes round again.
class FilesTest < GvlTest
  include CommandLine

  VARIABLE = {"GVL_TRACING_OUTPUT" => "out.json"}.freeze

  def test_start_replaces_a_finished_trace
    run = scenario(<<~RUBY)
      %w[out.json pid-%p.json].product(%w[first second]) { |path, name| GvlTracing.start(path) { GvlTracing.mark(name) } }
    RUBY

    assert_equal [{"out.json" => ["second"], "pid-#{run.pid}.json" => ["second"]}, ""], [marks_by_file(run), run.output]
  end

  def test_a_second_writer_takes_another_name_and_says_so
    run = traced(<<~RUBY)
      GvlTracing.mark("first")
      note second: Process.wait(spawn(RbConfig.ruby, "-rgvl-tracing", "-e", 'GvlTracing.start("out.json") { GvlTracing.mark("second") }'))
    RUBY

    assert_equal({"out.json" => ["first"], "out.#{run[:second]}.json" => ["second"]}, marks_by_file(run))
    assert_match(/out\.json is taken, so process #{run[:second]} traces into .*out\.#{run[:second]}\.json\n\z/, run.output)
  end

  def test_the_variable_never_replaces_a_trace_so_a_program_can_read_it
    run = scenario(<<~RUBY)
      GvlTracing.start("out.json") { GvlTracing.span("earlier") {} }
      reader = 'print GvlTracing::Report.load("out.json").to_h[:spans].first[:name]'
      note read: IO.popen([#{VARIABLE}, RbConfig.ruby, "-rgvl-tracing", "-e", reader], &:read)
    RUBY

    assert_equal "earlier", run[:read]
    assert_match(/out\.json is taken/, run.output)
  end

  def test_a_pid_that_was_used_before_replaces_nothing
    run = scenario(<<~'RUBY')
      File.write("a-#{$$}.json", "earlier")
      GvlTracing.start("a-%p.json") {}
      class << Process
        alias_method :plain_fork, :gvl_tracing__fork
        def gvl_tracing__fork = plain_fork.tap { |pid| File.write("b.#{$$}.json", "earlier") if pid.zero? }
      end
      GvlTracing.start("b.json") { note child: Process.wait(fork {}) }
    RUBY

    ["a-#{run.pid}", "b.#{run[:child]}"].each do |name|
      assert_equal "earlier", File.read(run.path("#{name}.json"))
      assert_equal ["Main Thread"], run.trace("#{name}.2.json").names
    end
  end

  {"the_variable" => ["", VARIABLE], "start" => ['GvlTracing.start("out.json")', {}]}.each do |way, (start, env)|
    define_method("test_each_exec_keeps_what_came_before_under_#{way}") do
      run = scenario(<<~RUBY, env:)
        #{start}
        round = ARGV.first.to_i
        GvlTracing.mark("round \#{round}")
        exec(RbConfig.ruby, "-rgvl-tracing", __FILE__, (round + 1).to_s) if round < 2
      RUBY
      expected = {"out.#{run.pid}.json" => ["round 0"], "out.#{run.pid}.2.json" => ["round 1"], "out.json" => ["round 2"]}

      assert_equal [expected, ""], [marks_by_file(run), run.output]
    end
  end

  def test_a_daemons_exec_with_a_clean_environment_keeps_what_came_before
    run = scenario(<<~RUBY)
      Process.wait(fork do
        note child: Process.pid
        GvlTracing.start("out.json")
        GvlTracing.mark("before")
        exec(ENV.slice("RUBYLIB", "LD_PRELOAD", "ASAN_OPTIONS"), RbConfig.ruby, "-rgvl-tracing", "-e", 'GvlTracing.start("out.json") {}', unsetenv_others: true)
      end)
    RUBY

    assert_equal({"out.#{run[:child]}.json" => ["before"], "out.json" => []}, marks_by_file(run))
  end

  def test_tracing_goes_on_after_an_exec_that_fails
    run = traced(<<~RUBY)
      GvlTracing.mark("before")
      2.times { exec("./missing") rescue note(error: $!.class) }
      GvlTracing.mark("after")
    RUBY

    assert_equal Errno::ENOENT, run[:error]
    assert_equal({"out.json" => ["before"], "out.next.json" => [], "out.next.2.json" => ["after"]}, marks_by_file(run))
  end

  def test_no_dump_or_command_replaces_a_trace_that_is_being_written
    other = scripted("other.json") { nil }
    run = traced(<<~RUBY)
      GvlTracing.flight_recorder("dumps").dump("out.json") rescue note(dump: $!.class)
      note merged: system(*#{COMMAND}, "merge", #{other.dump}, "-o", "out.json")
      system(*#{COMMAND}, "run", "-o", "out.json", RbConfig.ruby, "-e", "GvlTracing.mark('run')")
      GvlTracing.mark("kept")
    RUBY

    assert_equal [Errno::EBUSY, false], [run[:dump], run[:merged]]
    assert_equal({"out.json" => ["kept"], "out.2.json" => ["run"]}, marks_by_file(run))
    assert_includes run.output, "out.json is a trace that is being written"
  end

  private

  def marks_by_file(run)
    Dir.glob("*.json", base: run.dir).to_h { |name| [name, run.trace(name).in_category("mark").map { |row| row["name"] }] }
  end
end
