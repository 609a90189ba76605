# frozen_string_literal: true

require_relative "test_helper"
require_relative "support/listening"

# The commands attach, dump and top.
class AttachTest < GvlTest
  include Listening

  HOG = 'serve("victim"); named_thread("hog") { loop { GvlTracing.span("export") { spin(0.15) }; sleep 0.01 } }'

  def start_command(*arguments) = spawn(socket_env, *COMMAND, *arguments.map(&:to_s), chdir: scratch, err: File.join(scratch, "err.txt"))

  # The file is a hidden draft until it is whole.
  def await_first_rows = eventually { Dir.glob("#{scratch}/.*.tmp").any? { |draft| File.size?(draft) } }

  def test_attach_records_for_exactly_as_long_as_asked_beside_a_trace
    run = listening("GvlTracing.start('own.json'); #{HOG}") do |child|
      assert_empty gvl_tracing("attach", child.pid, "--seconds", "0.6", "-o", "out.json.gz").err
    end
    assert_equal 600_000, fetched("out.json.gz").rows.last["ts"]
    assert_equal "export", gvl_tracing("report", "out.json.gz", "--json").json[:blame].first[:span]
    assert_includes run.trace("own.json").names, "hog"
  end

  def test_ctrl_c_or_the_programs_exit_completes_the_trace
    command = nil
    listening('serve("a")') do |child|
      command = start_command("attach", child.pid, "--seconds", "600", "-o", "interrupted.json")
      await_first_rows
      Process.kill(:INT, command)
      assert_predicate Process.wait2(command).last, :success?
      assert_empty File.read(File.join(scratch, "err.txt"))

      command = start_command("attach", child.pid, "--seconds", "600", "-o", "out.json")
      await_first_rows
    end
    assert_predicate Process.wait2(command).last, :success?
    assert_match(/the trace ends after/, File.read(File.join(scratch, "err.txt")))
    %w[interrupted.json out.json].each { |name| assert_includes fetched(name).names, "a" }
  end

  def test_what_came_before_a_crash_is_kept
    command = nil
    run = listening('serve("a")', afterwards: "Process.kill(:KILL, $$)", success: false) do |child|
      command = start_command("attach", child.pid, "--seconds", "600", "-o", "out.json")
      await_first_rows
    end
    assert_equal 1, Process.wait2(command).last.exitstatus
    assert_match(/cut short/, File.read(File.join(scratch, "err.txt")))
    assert_includes fetched(unfinished: true).names, "a"
    assert_refuses(/there is no process #{run.pid}/, "attach", run.pid)
  end

  # The stall outlasts the test, which ends the program.
  def test_attach_top_and_dump_all_work_during_a_stall
    env = socket_env.merge("GVL_TRACING_LISTEN" => "1", "GVL_TRACING_FLIGHT_RECORDER" => "dumps")
    scenario(<<~RUBY, env:, success: false) do |child|
      #{Stalling.require_helpers}
      serve("victim")
      GvlTracing.span("stall") { Hog.keep_gvl(80) }
    RUBY
      next if File.exist?(File.join(scratch, "dumped.json")) || !File.exist?(File.join(sockets, "#{child.pid}.sock"))

      eventually { gvl_tracing("top", child.pid, "--interval", "100ms", "--count", "1").out.include?("stall") }
      gvl_tracing("attach", child.pid, "--seconds", "0.2", "-o", "attached.json")
      gvl_tracing("dump", child.pid, "-o", "dumped.json")
      Process.kill(:KILL, child.pid)
    end
    assert_equal 200.0, fetched("attached.json").named("victim").ms("wants_gvl")
    %w[attached.json dumped.json].each do |name|
      assert_equal "stall", gvl_tracing("report", name, "--json").json[:blame].first[:span]
    end
  end

  def test_a_stopped_process_is_given_up_on
    listening do |child|
      Process.kill(:STOP, child.pid)
      assert_refuses(/did not answer within 0.2 s: it may be stopped/, "dump", child.pid, "--timeout", "200ms")
      Process.kill(:CONT, child.pid)
    end
  end

  def test_default_names_replace_no_file
    listening(env: {"GVL_TRACING_LISTEN" => "1", "GVL_TRACING_FLIGHT_RECORDER" => "dumps"}) do |child|
      earlier = %w[gvl-dump gvl-trace].map { |name| File.join(scratch, "#{name}.#{child.pid}.json") }
      earlier.each { |file| File.write(file, "earlier") }

      assert_equal "gvl-dump.#{child.pid}.2.json\n", gvl_tracing("dump", child.pid).out
      assert_includes gvl_tracing("attach", child.pid, "--seconds", "0.01").err, "into gvl-trace.#{child.pid}.2.json"
      assert_equal ["earlier"] * 2, earlier.map { |file| File.read(file) }
    end
  end

  def test_dump_fetches_the_window_and_the_program_writes_no_file
    run = listening('GvlTracing.mark("earlier")', env: {"GVL_TRACING_LISTEN" => "1", "GVL_TRACING_FLIGHT_RECORDER" => "dumps"}) do |child|
      assert_equal "gvl-dump.#{child.pid}.json\n", gvl_tracing("dump", child.pid).out
    end
    assert_equal ["earlier", "flight recorder: request"], fetched("gvl-dump.#{run.pid}.json").in_category("mark").map { |row| row["name"] }
    assert_empty Dir.children(run.path("dumps"))
  end

  def test_refusals_say_what_to_do
    listening do |child|
      assert_refuses(/no flight recorder; call GvlTracing.flight_recorder/, "dump", child.pid)
      assert_refuses(/No such file/, "attach", child.pid, "-o", "missing/out.json")
    end
    assert_refuses(/process #{Process.pid} is not listening.*GVL_TRACING_LISTEN=1/, "top", Process.pid)
    assert_refuses(/name one process/, "attach", "puma", status: 2)
    assert_refuses(/--seconds 0 /, "attach", Process.pid, "--seconds", "0", status: 2)
    assert_empty Dir.glob("{*.json,.*.tmp}", base: scratch)
  end

  def test_top_gets_traces_with_no_gap_between_them
    listening('serve("a")') do |child|
      client = connect(child.pid, "gvl-tracing 1 top 100\n").tap(&:gets)
      traces = Array.new(3) { JSON.parse(client.gets("\n]\n")) }
      origins = traces.map { |rows| rows.find { |row| row["name"] == "gvl_timeline" }.dig("args", "origin_monotonic_ns") }
      assert_equal origins.drop(1), origins.zip(traces).map { |origin, rows| origin + (rows.last["ts"] * 1000).round }.first(2)
      client.close
    end
  end

  def test_top_prints_plain_reports_into_a_pipe
    listening(HOG) do |child|
      out = gvl_tracing("top", child.pid, "--interval", "400ms", "--count", "2").out
      assert_equal 2, out.scan(/^Process #{child.pid} at .*\n\nVerdict/).size
      assert_includes out, "export"
      refute_includes out, "\e"
    end
  end

  def test_top_leaves_a_terminal_as_it_was
    listening('serve("a")') do |child|
      [->(terminal, _) { terminal.write("q") }, ->(_, pid) { Process.kill(:INT, pid) }, ->(_, pid) { Process.kill(:TERM, pid) }].each do |quit|
        PTY.open do |terminal, device|
          settings = -> { IO.popen(%w[stty -g], in: device, &:read) }
          before = settings.call
          pid = spawn(socket_env.merge("TERM" => "xterm"), *COMMAND, "top", child.pid.to_s, "--interval", "100ms", [:in, :out, :err] => device)
          assert_match(/\A\e\[\?1049h/, terminal.gets("Verdict".b))
          refute_equal before, settings.call
          quit.call(terminal, pid)
          terminal.gets("\e[?7h\e[?25h\e[?1049l")
          Process.wait(pid)
          assert_equal before, settings.call
          refute terminal.wait_readable(0), "it wrote more"
        end
      end
    end
  end
end
