# frozen_string_literal: true

require_relative "test_helper"
require_relative "support/command_line"
require_relative "support/lock_convoy"
require_relative "support/stalling"
require "gvl-tracing"

# A dump's report leads with the stall that fired it.
class DumpReportTest < GvlTest
  include CommandLine

  STALL = [["Array#sort", "", 0], ["Object#export", "/app/export.rb", 7]].freeze

  # Ordinary code causes 2 s of waiting. Then, at 2,020.2 ms, a call causes 300 ms in a span that is named later.
  def dump(name = "dump.json", trigger: "hold", tid: 1, limit: 250, origin: 0, **facts)
    alert = {trigger:, trigger_tid: tid, trigger_limit_ns: limit * 1_000_000, trigger_duration_ns: 300_000_000,
             trigger_began_monotonic_ns: origin * 1_000_000 + 2_020_200_000}
    scripted(name, origin:, **alert, **facts) do
      20.times { span("page") { hold(100) } }
      pass(20)
      span("unrouted", renamed: "export") do
        hold(300, kind: "c_call", stack: STALL)
        hold(50)
      end
    end
  end

  def report(*arguments, **options) = gvl_tracing("report", *arguments, "--json", **options).json

  def test_the_stall_leads_although_other_code_caused_more_waiting
    {"hold" => [1, '"culprit" held the GVL'], "wait" => [2, '"victim" waited for the GVL']}.each do |trigger, (tid, words)|
      json = report("-", stdin: File.read(dump(trigger:, tid:)))

      assert_equal ["c_call", "The dump was triggered when thread #{words} for 300 ms (limit 250 ms). " \
        '100% of the waiting was caused by Array#sort at export.rb:7 in span "export".'], json[:findings].first.values_at(:kind, :message)
      assert_equal [{trigger:, pid: 7, tid:, subject: nil, at_ms: 2020.2, duration_ms: 300.0, limit_ms: 250.0, unfinished: false,
                     culprit: {span: "export", location: "export.rb:7", method: "Array#sort"}}], json[:triggers]
      assert_equal "page", json[:blame].first[:span]
    end
    assert_match(/\AVerdict.*\n(  .*\n){3}\nWhat to do\n  • The dump was triggered/, gvl_tracing("report", "dump.json").out)
  end

  def test_of_many_dumps_the_worst_lead_also_when_they_are_merged
    files = [250, 50, 100, 200].map { |limit| dump("#{limit}.json", trigger: "wait", tid: 2, limit:, origin: limit * 100, pid: limit) }
    gvl_tracing("merge", *files, "-o", "all.json")

    [report(*files), report("all.json")].each do |json|
      assert_equal [50, 100, 200].map { [_1, "export.rb:7"] }, json[:triggers].map { [_1[:pid], _1.dig(:culprit, :location)] }
      assert_match(/\AA dump was triggered when thread "50\/victim"/, json[:findings].first[:message])
      assert_match(/milder triggers of 1 more dump\./, json[:notes].first)
    end
    assert_equal 1, report(files.first, files.first)[:triggers].size
  end

  def test_a_report_on_something_else_or_with_a_damaged_trigger_has_none
    [%w[--to 2], %w[--from 2.33], %w[--span page], %w[--thread culprit]].each { |filter| assert_nil report(dump, *filter)[:triggers] }
    [{trigger: "gc"}, {limit: 0}, {trigger_duration_ns: 2**63 - 1}, {trigger_began_monotonic_ns: 10**12}].each do |damage|
      assert_nil GvlTracing::Report.load(dump(**damage)).to_h[:triggers], damage
    end
  end

  def test_code_is_named_for_a_holder_without_a_cpu_only_if_it_ran_for_long
    {200 => "c_call", 100 => "descheduled"}.each do |running, kind|
      alert = {trigger: "hold", trigger_tid: 1, trigger_limit_ns: 250_000_000, trigger_began_monotonic_ns: 0, trigger_duration_ns: 4_000_000_000}
      path = scripted(**alert) do
        hold(running, kind: "c_call", stack: STALL)
        hold(4000 - running - 0.01, kind: "descheduled", stack: [["descheduled", "<kernel>", 0]])
      end
      finding = GvlTracing::Report.load(path).to_h[:findings].first

      assert_equal [kind, kind == "c_call"], [finding[:kind], finding[:message].include?("export.rb:7")]
      assert_includes finding[:message], "the holder had no CPU"
    end
  end

  def test_a_lock_holder_outside_spans_is_named_by_its_thread
    alert = {trigger: "lock", trigger_tid: 2, trigger_limit_ns: 1, trigger_began_monotonic_ns: 0, trigger_duration_ns: 5_000_000}
    path = scripted(**alert) do
      lock("wait", 2, kind: "mutex", name: "/app/a.rb:1")
      pass(5)
      briefly(1) { lock("release", 1) }
      briefly(2) { pass(1000) }
    end
    report = GvlTracing::Report.load(path)

    assert_match(/Mutex used at a.rb:1 for 5.00 ms .* caused by thread "culprit"/, report.to_h[:findings].first[:message])
    assert_match(/\AVerdict: threads are held up waiting for a lock/, report.to_s)
  end

  def test_a_real_call_and_a_real_lock_are_named_under_any_trigger
    run = scenario(<<~RUBY)
      #{Stalling.require_helpers}
      def dumping(**dump_on) = GvlTracing.flight_recorder(dump_on.keys.join, dump_on:).tap { yield }.stop
      dumping(lock: 0.03) { #{LockConvoy::PROGRAM} }
      dumping(span: 0.03) { GvlTracing.span("nap") { sleep 0.05 } }
      serve("a")
      dumping(hold: 0.15) { GvlTracing.span("request") { |span| note line: __LINE__; Hog.keep_gvl(0.2); naps(2); span.name = "export" } }
    RUBY
    lock, span, hold = %w[lock span hold].map { |trigger| GvlTracing::Report.load(*Dir[run.path("#{trigger}/*-#{trigger}.json")]).to_h }

    assert_equal "lock", lock[:findings].first[:kind]
    assert_match(/waited for the Mutex used at scenario.rb:\d+ for .* caused by .*span "holder"/, lock[:findings].first[:message])
    assert_match(/was in span "nap" for .* It was asleep for/, span[:findings].first[:message])
    assert_equal ["slow_span", nil], [span[:findings].first[:kind], span[:triggers].first[:culprit]]
    assert_equal({span: "export", location: "scenario.rb:#{run[:line]}", method: "Hog.keep_gvl"}, hold[:triggers].first[:culprit])
  end

  def test_run_can_write_only_the_stalls
    result = gvl_tracing("run", "--dump-on", "lock=30ms", "--", RbConfig.ruby, "-e", LockConvoy::PROGRAM)

    assert_equal ["gvl-dumps"], Dir.children(scratch)
    assert_equal "holder", report(result.err[/waited for a lock .*; dumped to (.*)/, 1])[:triggers].first.dig(:culprit, :span)
    assert_refuses(/--dump-on: it cannot hold "gc=1"/, "run", "--dump-on", "gc=1", "--", "true", status: 2)
  end
end
