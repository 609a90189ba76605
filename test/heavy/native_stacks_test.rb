# frozen_string_literal: true

require "test_helper"
require_relative "../support/native_code"
require_relative "../support/other_gems"

# Recording native stacks: in real libraries, by every way to ask for them, and under a flood.
class NativeStacksTest < GvlTest
  include NativeCode

  # SAMPLES=100000 makes the flood longer.
  SAMPLES = Integer(ENV.fetch("SAMPLES", 5000))
  MODES = (RUBY_VERSION < "3.3") ? {interpreter: []} : {interpreter: [], yjit: ["--yjit", "--yjit-call-threshold=1"]}

  # Each call, and a function that its most sampled stack must pass through.
  REAL_CALLS = {
    ["Array#sort", "c_call"] => /\Arb_ary_sort/, [/JSON.*(generate|to_json)/, "c_call"] => /generate_json/,
    ["String#match?", "c_call"] => /\A(onig_search|match_at)/, [/GC.start/, "gc"] => /gc_(mark|sweep)/,
    ["Nokogiri::XML::Document.read_memory", "c_call"] => /\AxmlParseDocument\z/
  }.freeze

  MODES.each do |mode, flags|
    define_method(:"test_real_calls_#{mode}") do
      report = native_report(scenario(<<~RUBY, flags: flags + OtherGems.flags("culprits")).path("out.json"))
        #{with_digester}
        %w[json nokogiri].each { |library| require library }
        size = #{(RUBY_VERSION < "3.3") ? 8 : 1}
        words = Array.new(100_000 * size) { |index| (index * 7919 % 100_003).to_s }
        records, text = [words] * 30, "some words of text x " * 40_000 * size
        xml = "<a>\#{"<b c='d'>e</b>" * 100_000 * size}</a>"
        calls = [-> { words.sort }, -> { JSON.generate(records) }, -> { text.match?(/(\\w+) \\1 x/) }, -> { 15.times { GC.start } }, -> { Nokogiri::XML(xml) }]
        GvlTracing.start("out.json", native: true) { calls.each { |call| 2.times { naps(2) && call.call } } }
      RUBY
      REAL_CALLS.each do |(method, kind), function|
        next if RUBY_VERSION < "3.3" && method.to_s.match?(/match|Nokogiri/) # Its ticks find neither inside the call.

        call = call_in(report, method, kind)
        assert symbols(call[:stack]).grep(function).any?, call
        refute_includes symbols(call[:stack]), "vm_exec_core"
      end
    end
  end

  def test_a_blocked_call_shows_its_system_call_and_its_callers_and_is_not_interrupted
    run = recorded("Digester.nap(#{LONG})\nnote interrupted: Array.new(300) { Digester.digest(0.0005) && Digester.nap(0.0002) }.last")
    assert_equal 0, run[:interrupted]
    return if RUBY_VERSION < "3.3" # Its sample comes only after the call.

    call = call_in(native_report(run.path("out.json")), "Digester.nap", "blocked")
    assert_equal ["scenario.rb:4", "clock_nanosleep"], call.values_at(:location, :system_call)
    assert_equal %w[wait_for_reply nap], symbols(call[:stack]).last(2)
  end

  def test_a_method_that_checks_for_interrupts_gets_no_stack_of_the_code_between_its_calls
    skip "Ruby 3.2 takes only one sample in a hold" if RUBY_VERSION < "3.3"

    run = recorded(<<~RUBY)
      text, pattern, deadline = "some words of text x ", /(\\w+) \\1 x/, cpu_now + 2
      text *= 2 until Array.new(3) { timed { text.match?(pattern) } }.min > 0.2
      text.match?(pattern) || Digester.fold(0.0002) while cpu_now < deadline
    RUBY
    report = native_report(run.path("out.json"))
    call = call_in(report, "String#match?")

    assert_operator call[:samples], :>, 10
    refute_includes symbols(call[:functions]), "fold"
    refute_includes report[:native].flat_map { |found| symbols(found[:stack]) }, "rb_postponed_job_flush"
  end

  def test_two_calls_of_one_stall_keep_their_own_stacks
    skip "Ruby 3.2 has no YJIT" if RUBY_VERSION < "3.3"

    run = recorded("def work = Digester.digest(0.15).fold(0.15)\nwork", flags: MODES[:yjit])
    report = native_report(run.path("out.json"))
    refute_includes symbols(call_in(report, "Digester.fold")[:functions]), "scramble"
    assert_includes symbols(call_in(report, "Digester.digest")[:stack]), "digest_block"
  end

  def test_without_libdw_the_innermost_frame_is_kept
    File.write("#{scratch}/empty.c", "")
    NativeCode.compile("#{scratch}/empty.c", "#{scratch}/libdw.so.1")
    run = recorded("Digester.digest(#{LONG})", env: {"LD_LIBRARY_PATH" => scratch})
    report = native_report(run.path("out.json"))
    call = call_in(report, "Digester.digest")

    assert_match(/\Agvl-tracing: libdw is not installed.*apt install libdw1.*\n\z/, run.output)
    assert_equal [["scramble"], false], [symbols(call[:stack]) - ["stir"], call[:stack_complete]]
    assert_match(/libdw was not installed/, report[:notes].join)
  end

  def test_live_reports_dumps_children_and_merged_traces_have_them
    run = scenario(<<~RUBY)
      #{with_digester}
      def work = naps(3) && Digester.digest(#{LONG})
      monitor, recorder = GvlTracing.monitor(native: true), GvlTracing.flight_recorder("dumps", native: true)
      measured = GvlTracing.measure(native: true) { work }
      recorder.dump("dump.json")
      [monitor, recorder].each(&:stop)
      note reports: [measured, monitor.report, GvlTracing::Report.load("dump.json", native: true)].map(&:to_h), text: measured.to_s
      GvlTracing.start("out.json", native: true) { Process.wait(fork { Thread.new { loop { sleep 0.001 } } && work }) }
    RUBY
    gvl_tracing("merge", *Dir[run.path("out*.json")], "-o", "merged.json")

    [*run[:reports], native_report("merged.json")].each do |report|
      assert_equal %w[scramble digest_block digest], symbols(call_in(report, "Digester.digest")[:stack]) - ["stir"]
    end
    assert_match(/^Inside Digester.digest at scenario.rb:4\n.*Object#work .*\n  Digester.digest\n  digest +digester.so /m, run[:text])
  end

  def test_a_call_that_never_returned_has_its_native_stack
    run = scenario(%(#{with_digester}GvlTracing.start("out.json", native: true)\nnaps(3)\nDigester.fold(60)), success: false) do |child|
      Process.kill(:KILL, child.pid) if File.exist?(child.path("out.json")) && File.read(child.path("out.json")).scan('"cat":"native"').size > 9
    end
    assert_equal %w[fold only_fold], symbols(call_in(native_report(run.path("out.json")), nil)[:stack])
  end

  def test_run_asks_for_them_and_signals_overrule_that
    File.write("#{scratch}/work.rb", "require #{NativeCode.library("digester").dump}\nThread.new { loop { sleep 0.001 } }\nsleep 0.01\nDigester.fold(#{LONG})")
    gvl_tracing("run", "--native", "-o", "out.json", "--", RbConfig.ruby, "work.rb")
    assert_equal %w[fold only_fold], symbols(call_in(native_report("out.json"), "Digester.fold")[:stack])

    result = gvl_tracing("run", "--native", "-o", "out.json", "--", RbConfig.ruby, "work.rb", env: {"GVL_TRACING_SIGNALS" => "0"})
    assert_equal "gvl-tracing: native stacks are not recorded: they need a signal, and signals are off in this process\n", result.err
    assert_match(/were recorded: they need a signal/, native_report("out.json")[:notes].join)
    assert_refuses(/leave out --no-signals/, "run", "--branches", "--no-signals", "true", status: 2)
  end

  def test_beside_other_profilers_and_under_mn_threads
    run = scenario(<<~RUBY, flags: OtherGems.flags("profilers"), env: MN_THREADS)
      #{with_digester}
      %w[stackprof vernier].each { |library| require library }
      def work = Thread.new { naps(3) && Digester.fold(#{LONG}) }.join
      GvlTracing.start("out.json", native: true) do
        note samples: StackProf.run(mode: :cpu) { work }[:samples]
        Vernier.profile { work }
      end
    RUBY
    assert_operator run[:samples], :>, 0
    assert_equal %w[fold only_fold], symbols(call_in(native_report(run.path("out.json")), "Digester.fold")[:stack]).last(2)
  end

  # Two libraries of one size take turns at one address, so a stale list of libraries would name the wrong one.
  def test_a_flood_amid_dlopen_gc_fibers_and_fork
    %w[left right].each do |name|
      File.write("#{scratch}/#{name}.c", "static volatile int n; void work(void) { for (n = 0; n < 9000000; n++); }")
      NativeCode.compile("#{scratch}/#{name}.c", "#{scratch}/#{name}.so", "-Dn=#{name}")
    end
    File.write("#{scratch}/brief.c", "void work(void) {}")
    NativeCode.compile("#{scratch}/brief.c", "#{scratch}/brief.so")
    run = scenario(<<~RUBY, flags: MODES.values.last, timeout: 90 + SAMPLES / 100)
      #{with_digester}
      require #{NativeCode.library("signal_flood").dump}
      GC.auto_compact = true
      long = #{LONG / 2 + 0.05}
      GvlTracing.start("out.json", native: true, fork: :ignore) do
        SignalFlood.start
        samples = 0
        trace = File.open("out.json")
        until (samples += trace.read.scan('"cat":"native"').size) >= #{SAMPLES}
          SignalFlood.load("#{scratch}/left.so", long)
          SignalFlood.load("#{scratch}/right.so", long)
          SignalFlood.load("#{scratch}/brief.so", long)
          Fiber.new { Digester.digest(long) && Array.new(50_000) { +"" } && GC.compact }.resume
          Process.wait(fork { GvlTracing.measure(native: true) { Digester.digest(0.01) } && exit!(true) })
          raise "the child failed" unless $?.success?
        end
        SignalFlood.stop
        note(samples:)
      end
    RUBY
    print " [#{run[:samples]} samples] " if ENV["TESTOPTS"]
    libraries = native_report(run.path("out.json"))[:native].select { |call| call[:method] == "SignalFlood.load" && call[:kind] == "c_call" }
      .to_h { |call| [call[:location], call[:functions].select { _1[:symbol] == "work" }.to_h { [File.basename(_1[:library]), _1[:samples]] }] }

    assert_equal %w[left.so right.so], libraries.values_at("scenario.rb:12", "scenario.rb:13").map { |counts| counts.max_by(&:last).first }
  end
end
