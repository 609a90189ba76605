# frozen_string_literal: true

require "test_helper"
require "zlib"
require_relative "support/command_line"
require_relative "../lib/gvl_tracing"

class ReportCommandTest < GvlTest
  include CommandLine

  HOSTILE = "a\e]0;title\a\u009b2J\x7f\u202e\r\nb"

  def test_prints_the_first_screen
    assert_equal <<~TEXT, gvl_tracing("report", trace).out
      Verdict: threads are held up waiting for the GVL.
        Traced    800 ms, 2 threads, Ruby 3.4.0
        GVL busy  ███████████████····· 75% of the time
        Waiting   600 ms over all threads; the longest wait was 400 ms (victim)

      Who made them wait
        caused  share  kind    where              method         span    thread
        400 ms    67%  c_call  jobs/crunch.rb:12  Array#sort     import  culprit
        200 ms    33%  ruby    jobs/crunch.rb:12  Object#crunch  GET /   culprit

      Spans
        name    count     p50     p99   total  running  waited  caused
        import      1  400 ms  400 ms  400 ms   400 ms       0  400 ms
        GET /       2  100 ms  100 ms  200 ms   200 ms       0  200 ms

      Threads   █ holds the GVL   ░ waits for it   · I/O, lock or sleep
        name        held  waited  caused  0                                         800 ms
        culprit   600 ms       0  600 ms  ████████████████████████············████████████
        victim   30.0 µs  600 ms       0  ░░░░░░░░░░░░░░░░░░░░░░░░············░░░░░░░░░░░░

      What to do
        • Long C calls caused 67% of the waiting. The worst is Array#sort at jobs/crunch.rb:12 in span
          "import".
          → Ruby cannot interrupt a C call, so no timeslice or priority helps. Give it smaller pieces, or
            move it to another process.
        • Ruby code that runs until it is preempted caused 33% of the waiting. The worst is Object#crunch
          at jobs/crunch.rb:12 in span "GET /".
          → The span runs for only 100 ms at a time, so a shorter timeslice would gain little. For
            throughput, make that code faster or move it to another process.
    TEXT
  end

  def test_prints_what_the_library_returns
    report = GvlTracing::Report.load(trace)
    assert_equal report.to_s, gvl_tracing("report", trace).out
    assert_equal report.to_h, gvl_tracing("report", trace, "--json").json
  end

  def test_fits_one_screen_whatever_the_names_and_keeps_locations_whole
    long = "Very::Long::名前" * 20
    path = scripted(names: Array.new(40) { |number| "#{long} #{number}" }) do
      30.times { |number| span("#{number} #{long}") { hold(100, kind: %w[ruby c_call][number % 2], stack: [[long, "/app/#{long}.rb", number + 1]]) } }
    end
    lines = on_terminal("report", path, env: {"NO_COLOR" => "1"}).lines(chomp: true)
    locations, others = lines.partition { |line| line.include?(".rb:") }
    assert_empty locations.grep_v(/ #{long}\.rb:\d+\z/)
    assert_operator others.map { |line| line.size + line.count("名前") }.max, :<=, 100
    assert_operator others.size, :<=, 48, lines.join("\n")
  end

  def test_only_the_terminal_cuts_the_names_in_a_finding
    method, path, name = "M#{"m" * 99}", "#{"p" * 100}.rb", "S#{"s" * 99}"
    file = scripted { span(name) { hold(300, kind: "c_call", stack: [[method, "/app/#{path}", 7]]) } }
    whole = %(The worst is #{method} at #{path}:7 in span "#{name}".)
    assert_includes gvl_tracing("report", file, "--json").json[:findings].first[:message], whole
    assert_includes GvlTracing::Report.load(file).to_h[:findings].first[:message], whole
    piped = gvl_tracing("report", file).out
    assert_includes piped.split.join(" "), whole
    refute_includes piped, "…"
    assert_includes on_terminal("report", file).split.join(" "), %(The worst is …#{"m" * 59} at #{path}:7 in span "S#{"s" * 29}…#{"s" * 29}".)
  end

  def test_workers_with_one_long_name_stay_distinct_on_a_terminal
    path = scripted(names: ["sidekiq.default/processor"] * 5) { hold(100) }
    names = on_terminal("report", path).scan(/^  (sidekiq\S* #\d) /).flatten
    assert_equal [5, true], [names.uniq.size, names.all?(/…/)]
  end

  def test_a_findings_message_spells_out_control_characters
    report = GvlTracing::Report.load(scripted { span("a\e[2J") { hold(300, kind: "c_call") } })
    assert_includes report.to_h[:findings].first[:message], 'in span "a\e[2J"'
  end

  def test_long_names_get_a_second_line_rather_than_being_cut
    stack = [["Reports::Quarterly#totals_by_region", "/app/app/models/reports/quarterly.rb", 112]]
    path = scripted(names: ["puma srv tp 001", "puma srv"]) { span("ReportsController#show") { hold(100, stack:) } }
    assert_includes gvl_tracing("report", path).out, <<~TEXT
      Who made them wait
        caused  share  kind  where                                method
        100 ms   100%  ruby  app/models/reports/quarterly.rb:112  Reports::Quarterly#totals_by_region
                             span ReportsController#show, thread puma srv tp 001
    TEXT
  end

  def test_an_activity_strip_keeps_the_proportions_of_turns_too_short_to_draw
    strip = gvl_tracing("report", scripted { 600.times { hold(1) && pass(2) } }).out[/^  culprit .* (\S+)$/, 1]
    assert_in_delta strip.size / 3, strip.count("█"), 2
  end

  def test_groups_by_keys
    assert_equal <<~TEXT, gvl_tracing("report", trace, "--by", "thread,state", "--top", "4").out
      thread   state      count     sum      avg     min     max      p50     p99  per s
      culprit  running        3  600 ms   200 ms  100 ms  400 ms   100 ms  400 ms   3.75
      victim   wants_gvl      3  600 ms   200 ms  100 ms  400 ms   100 ms  400 ms   3.75
      culprit  waiting        4  200 ms  50.0 ms       0  200 ms  9.98 µs  200 ms   5.00
      victim   waiting        4  200 ms  50.0 ms       0  200 ms        0  200 ms   5.00

      2 smaller groups not shown; --top N shows more.
    TEXT
  end

  def test_the_reason_for_a_wait_in_c_does_not_read_like_the_kind_of_hold
    path = scripted { hold(1) && enter(1, "running") && pass(1) && enter(1, "waiting", "c_call") && pass(5) }
    [[], ["--histogram"]].each do |options|
      out = gvl_tracing("report", path, "--by", "reason", *options).out
      assert_includes out, "C code without GVL"
      refute_includes out, "c_call"
    end
    assert_includes gvl_tracing("report", path, "--by", "reason", "--json").out, '"c_call"'
  end

  def test_groups_by_stack
    assert_includes gvl_tracing("report", trace, "--by", "stack").out, "\n    Array#sort\n    Object#crunch at "
  end

  def test_a_line_that_does_not_fit_the_terminal_goes_below_its_row
    screen = on_terminal("report", trace, "--by", "thread,state,line", env: {"NO_COLOR" => "1"}, columns: 90)
    assert_match(%r{^culprit +running .*\n    jobs/crunch\.rb:12\r$}, screen)
  end

  def test_draws_histograms
    path = scripted { [1.1, 1.2, 1.3, 1.4, 10].each { |length| hold(length) } }
    assert_equal <<~TEXT, gvl_tracing("report", path, "--histogram", "--thread", "cul*", "--top", "1").out
      state running: 5 slices, 15.0 ms, p50 1.28 ms, p99 10.0 ms
           from    below  count
        1.05 ms  2.10 ms      4  ████████████████████████████████████████
        2.10 ms  8.39 ms      0
        8.39 ms  16.8 ms      1  ██████████

      1 smaller group not shown; --top N shows more.
    TEXT
  end

  def test_top_limits_the_ranked_lists_of_the_json
    report = gvl_tracing("report", trace, "--json", "--by", "state", "--top", "1").json
    assert_equal [1, 1, 1, 2], report.values_at(:blame, :spans, :groups, :threads).map(&:size)
  end

  def test_filters_by_time_thread_and_process
    other = scripted("other.json", pid: 8) { hold(70) }
    waited = ->(*options) { gvl_tracing("report", trace, other, "--json", *options).json[:waited_ms] }
    assert_equal [670, 70, 100, 0], [waited.call, waited.call("--pid", "8"), waited.call("--from", "0.1", "--to", "200ms"), waited.call("--thread", "cul*")]
  end

  def test_a_filter_that_leaves_nothing_is_no_good_news
    assert_refuses(/no process 9/, "report", trace, "--pid", "7,9")
    assert_refuses(/no thread's name matches puma\*/, "report", trace, "--thread", "puma*")
    assert_refuses(/nothing between --from and --to/, "report", trace, "--from", "1m")
  end

  def test_reads_standard_input
    assert_equal gvl_tracing("report", trace).out, gvl_tracing("report", "-", stdin: Zlib.gzip(File.read(trace))).out
  end

  def test_reports_a_cut_file_up_to_the_cut
    result = gvl_tracing("report", "-", stdin: File.read(trace)[..-200])
    assert_match(/cut short/, result.err)
    assert_match(/Verdict, up to the cut: .*Array#sort.*The trace was cut short/m, result.out)
  end

  def test_a_file_that_is_no_trace_is_a_failure
    assert_refuses(/report_command_test\.rb/, "report", __FILE__)
    assert_refuses(/No such file.*absent\.json/, "report", "absent.json")
    assert_refuses(/Is a directory/, "report", ".")
  end

  def test_wrong_usage_is_told_before_anything_is_read
    assert_refuses(/name a trace/, "report", status: 2)
    {
      %w[--by colour] => /expected any of pid,/, ["--by", ""] => /expected any of/, %w[--top 0] => /whole number/, %w[--pid x] => /whole number/,
      ["--pid", ""] => /whole number/, %w[--from soon] => /such as 1.5/, %w[--from 2 --to 1] => /must come before/, %w[- -] => /only once/, %w[--nope] => /invalid option/
    }.each { |options, message| assert_refuses(message, "report", "absent.json", *options, status: 2) }
  end

  def test_control_characters_never_reach_the_terminal
    path = scripted(names: [HOSTILE, HOSTILE], ruby: HOSTILE) { span(HOSTILE) { hold(100, stack: [[HOSTILE, HOSTILE, 1]]) } }
    keys = %w[--by thread,span,line,stack]
    [[], keys, [*keys, "--histogram"], [*keys, "--json"]].each do |options|
      refute_match(/[\p{Cc}\u202e&&[^\n]]/, gvl_tracing("report", path, *options).out)
    end
    assert_equal HOSTILE, gvl_tracing("report", path, "--json").json.dig(:spans, 0, :name)
    refute_match(/\e/, gvl_tracing("report", HOSTILE, status: 1).err)
  end

  def test_colours_only_a_terminal_that_wants_it
    coloured = on_terminal("report", trace)
    assert_includes coloured, "\e[1;31mVerdict"
    assert_equal gvl_tracing("report", trace).out, coloured.gsub(/\e\[[\d;]+m|\r/, "")
    [{"NO_COLOR" => "1"}, {"TERM" => "dumb"}].each { |env| refute_includes on_terminal("report", trace, env:), "\e" }
    refute_includes on_terminal("report", trace, "--json"), "\e"
  end

  def test_a_long_read_shows_progress_and_then_clears_it
    File.mkfifo(pipe = File.join(scratch, "slow.json"))
    screen = on_terminal("report", pipe, env: {"NO_COLOR" => "1"}) do |terminal, seen|
      File.open(pipe, "w") do |slow|
        600.times do
          slow.write("\n" * 65_536)
          seen << terminal.readpartial(4096) if terminal.wait_readable(0.05)
          break if seen.include?("MB")
        end
        slow.write(File.read(trace))
      end
    end
    assert_match(/\A\r\e\[KReading \d+ MB.*\r\e\[KVerdict/, screen)
  end

  private

  def trace
    @trace ||= scripted do
      span("import") { hold(400, kind: "c_call", stack: [["Array#sort", "", 0], *ScriptedTrace::STACK]) }
      pass(200)
      2.times { span("GET /") { hold(100, preempted: true) } }
    end
  end
end
