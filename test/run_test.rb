# frozen_string_literal: true

require "open3"
require_relative "test_helper"

# `gvl-tracing run` and GVL_TRACING_OUTPUT.
class RunTest < GvlTest
  COMMAND = [RbConfig.ruby, File.join(ROOT, "exe/gvl-tracing")].freeze
  PROGRAM = %(Thread.new { Thread.current.name = "worker" }.join)

  def test_a_program_is_traced_unedited_and_keeps_its_output_and_status
    output, errors, status = gvl_tracing("run", "-o", "out.json", "--", *ruby("#{PROGRAM}; print ARGV; exit 7"), "--", "-o", "a b")
    assert_equal [%(["-o", "a b"]), "", 7], [output, errors, status.exitstatus]
    assert_equal ["Main Thread", "worker"], trace("out.json").names
  end

  def test_death_by_a_signal_is_passed_on
    *, status = gvl_tracing("run", *ruby("#{PROGRAM}; Process.kill(:TERM, $$); sleep"))
    assert_equal Signal.list["TERM"], status.termsig
    assert_includes trace("gvl-trace.json").names, "worker"
  end

  def test_paths_may_hold_spaces_and_any_script
    FileUtils.mkdir_p(home = File.join(scratch, "my gems"))
    FileUtils.cp_r(%w[lib exe].map { |folder| File.join(ROOT, folder) }, home)
    File.write(program = File.join(scratch, "my $program"), "#!#{RbConfig.ruby}\nDir.chdir('/'); #{PROGRAM}", perm: 0o755)
    _, errors, = capture(RbConfig.ruby, "#{home}/exe/gvl-tracing", "run", "-o", "моя трасса: 1.json.gz", program, env: {"LC_ALL" => "C", "GVL_TRACING_SOCKET_DIR" => "#{scratch}/s"})
    assert_empty errors
    assert_includes trace("моя трасса: 1.json.gz").names, "worker"
  end

  def test_a_folder_may_have_percent_p_in_its_name
    FileUtils.mkdir_p(folder = File.join(scratch, "100%pure"))
    _, errors, = Open3.capture3(*COMMAND, "run", "-o", "out.json", *ruby(PROGRAM), chdir: folder)
    assert_empty errors
    assert_includes trace("100%pure/out.json").names, "worker"
  end

  def test_a_bundle_that_lacks_the_gem_is_traced
    File.write(File.join(scratch, "Gemfile"), "")
    File.write(File.join(scratch, "job"), "#!/usr/bin/env ruby\n#{PROGRAM}; print defined?(Bundler)", perm: 0o755)
    bundle = [RbConfig.ruby, Gem.bin_path("bundler", "bundle"), "exec"]
    [[RbConfig.ruby, "job"], ["./job"]].each do |job|
      output, errors, = gvl_tracing("run", "-o", "out.json", "--", *bundle, *job)
      assert_equal ["constant", ""], [output, errors]
      assert_includes trace("out.json").names, "worker"
    end
  end

  def test_the_first_ruby_under_a_shell_gets_the_file_and_later_ones_their_own
    output, = gvl_tracing("run", "-o", "out.json", "sh", "-c", %("$0" -e 'puts $$'; "$0" -e 'puts $$'), RbConfig.ruby)
    first, second = output.split.map(&:to_i)
    assert_equal [first, second], ["out.json", "out.#{second}.json"].map { |name| trace(name).threads.first.pid }
  end

  def test_wrong_usage_is_status_2_with_the_cause
    {[] => "name a command", %w[fly] => "fly", %w[run] => "name the command", %w[run -o] => "-o", %w[run --fast ruby] => "--fast",
     ["run", "-o", "", "ruby"] => "-o"}.each do |arguments, cause|
      output, errors, status = gvl_tracing(*arguments)
      assert_equal ["", 2], [output, status.exitstatus]
      assert_match(/\Agvl-tracing: .*#{cause}.*--help`\n\z/, errors)
    end
  end

  def test_a_missing_command_empties_nothing
    File.write(kept = File.join(scratch, "out.json"), "precious")
    _, errors, status = gvl_tracing("run", "-o", "out.json", "--", "./missing")
    assert_equal ["gvl-tracing: command not found: ./missing\n", 1, "precious"], [errors, status.exitstatus, File.read(kept)]
  end

  def test_the_last_trace_stays_until_a_ruby_starts_and_only_a_chosen_name_replaces_it
    gvl_tracing("run", *ruby(PROGRAM))
    first = File.read(File.join(scratch, "gvl-trace.json"))
    gvl_tracing("run", "-o", "gvl-trace.json", "true")
    _, errors, = gvl_tracing("run", *ruby("1"))

    assert_equal first, File.read(File.join(scratch, "gvl-trace.json"))
    assert_equal ["Main Thread"], trace("gvl-trace.2.json").names
    assert_includes errors, "tracing into gvl-trace.2.json"
    gvl_tracing("run", "-o", "gvl-trace.json", *ruby("1"))
    assert_equal ["Main Thread"], trace("gvl-trace.json").names
  end

  def test_a_file_that_is_no_trace_is_not_replaced
    {"app.rb" => "puts 1", "data.json" => '[{"id": 1}]', "data.gz" => Zlib.gzip("text")}.each do |name, content|
      File.binwrite(File.join(scratch, name), content)
      _, errors, status = gvl_tracing("run", "-o", name, *ruby("1"))

      assert_equal ["gvl-tracing: #{name} is no trace, so it is not replaced; name another file\n", 1], [errors, status.exitstatus]
      assert_equal content, File.binread(File.join(scratch, name))
    end
  end

  def test_an_unwritable_file_stops_the_command_from_running
    output, errors, status = gvl_tracing("run", "-o", "missing/out.json", *ruby("print 1"))
    assert_equal ["", 1], [output, status.exitstatus]
    assert_match(%r{\Agvl-tracing: No such file.*missing/out.json\n\z}, errors)
  end

  def test_help_gives_the_options
    output, _, status = gvl_tracing("run", "--help")
    assert_predicate status, :success?
    assert_includes output, "--output FILE"
  end

  def test_the_variable_traces_from_require_to_exit_beside_the_programs_own_trace
    run = scenario(<<~RUBY, env: {"GVL_TRACING_OUTPUT" => "whole.json"})
      named_thread("before") {}.join
      note running: GvlTracing.running?
      GvlTracing.start("out.json") { named_thread("during") {}.join }
      at_exit { named_thread("at exit") {}.join }
    RUBY
    assert_equal false, run[:running]
    assert_equal ["Main Thread", "before", "during", "at exit"], run.trace("whole.json").names
    assert_equal ["Main Thread", "during"], run.trace.names
  end

  def test_an_empty_variable_is_off_and_an_unwritable_one_is_named
    assert_empty Dir.glob("*.json", base: scenario("", env: {"GVL_TRACING_OUTPUT" => ""}).dir)
    run = scenario("", env: {"GVL_TRACING_OUTPUT" => "missing/out.json"}, success: false)
    assert_match(%r{No such file.*missing/out.json}, run.output)
  end

  private

  def ruby(code) = [RbConfig.ruby, "-e", code]

  def gvl_tracing(*arguments) = capture(*COMMAND, *arguments)

  def capture(*command, env: {}) = Open3.capture3(env, *command, chdir: scratch)

  def trace(name) = TraceRows.new(File.join(scratch, name))
end
