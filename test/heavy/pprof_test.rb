# frozen_string_literal: true

require "test_helper"
require_relative "../support/lock_convoy"
require_relative "../support/native_code"

# Go's own pprof reads what `export` writes. Its first run compiles it.
class PprofTest < GvlTest
  include NativeCode

  def test_shows_a_planted_culprit_on_top_with_the_reports_totals
    trace = traced(<<~RUBY).path("out.json")
      def crunch = GvlTracing.span("import") { i = 0; i += 1 while true }
      hog = named_thread("hog") { crunch }
      Array.new(3) { Thread.new { naps(5) } }.each(&:join)
      hog.kill.join
    RUBY
    report = gvl_tracing("report", trace, "--json").json
    export(trace)

    assert_match(/ Object#crunch .*scenario\.rb:2$/, pprof("-top", "-lines", "-tagignore=kind=descheduled")[/flat%.*\n(.*)/, 1])
    expected = [report[:blame].sum { |row| row[:caused_ms] }, report[:waited_ms], report[:held_ms]].map { |ms| (ms * 1e6).round }
    assert_equal expected, %w[caused waited held].map { |type| pprof("-top", "-unit=ns", "-sample_index=#{type}")[/of (\d+)ns total/, 1].to_i }
  end

  def test_keeps_whole_stacks_labels_and_the_time
    export(scripted { span("naïve \"import\"") { hold(400, kind: "c_call", stack: [["Array#sort", "", 0], *ScriptedTrace::STACK]) } && hold(100) })
    assert_match(/400ms +Array#sort\n +Object#crunch\n +<main>\n/, pprof("-traces"))
    ["thread=culprit", "span=naïve", "kind=c_call"].zip([500, 400, 400]) do |tag, milliseconds|
      assert_match(/accounting for #{milliseconds}ms/, pprof("-top", "-tagfocus=#{tag}"))
    end
    assert_match(/Type: caused\nTime: 2023-11-14 22:13:20 UTC\nDuration: 500/, pprof("-top"))
  end

  def test_has_a_locks_holder_and_waiter_with_the_reports_totals
    trace = traced(LockConvoy::PROGRAM).path("out.json")
    report = gvl_tracing("report", trace, "--json").json
    lock = report[:locks].first
    export(trace)

    assert_match(%r{^caused/nanoseconds\[dflt\] waited/\S+ held/\S+ lock_caused/\S+ lock_waited/\S+$}, pprof("-raw"))
    %w[lock_caused lock_waited].zip(LockConvoy.totals(report), lock.values_at(:holders, :waiters)) do |type, total, (row)|
      top = pprof("-top", "-lines", "-unit=ns", "-sample_index=#{type}", "-tagfocus=lock=^#{Regexp.escape(lock[:name])}$")
      assert_includes top, "accounting for #{total}ns, 100% of #{total}ns total"
      assert_includes top[/flat%.*\n(.*)/, 1], row.fetch(:location)
      assert_includes top, "[span #{row[:span]}]"
    end
  end

  def test_native_frames_have_mappings_that_it_can_disassemble
    export(recorded("Digester.digest(#{LONG})").path("out.json"))

    assert_match(/stir \(inline\)\n +scramble\n +digest_block\n +digest\n +Digester.digest\n/, pprof("-traces"))
    assert_match(/^\d+: 0x\h+\/0x\h+\/0x\h+ #{NativeCode.library("digester")} \h{40} /, pprof("-raw"))
    assert_match(/^ +[\d.]+ms +[\d.]+ms +\h+: /, pprof("-disasm=scramble"))
  end

  def test_a_trace_without_lock_events_has_no_figures_for_locks
    export(scripted(locks: false) { hold(50) })
    refute_includes pprof("-raw"), "lock_"
  end

  def test_a_trace_without_stacks_goes_by_thread
    export(scripted(ruby: nil) { hold(50, kind: nil) })
    assert_match(/has no stacks.*100% +\[thread culprit\]/m, pprof("-top"))
    assert_match(/100% +\[thread victim\]/, pprof("-top", "-sample_index=waited"))
  end

  private

  def export(trace) = gvl_tracing("export", trace, "--format", "pprof", "-o", "profile.pb.gz")

  def pprof(*options)
    prefix = @prefix ||= IO.popen(["#{ROOT}/bin/from-conda", "go", "go-nocgo=1.26"], &:read).chomp
    env = {"GOCACHE" => "#{prefix}/build-cache", "GOROOT" => nil, "GOTOOLCHAIN" => "local", "GOPROXY" => "off", "CGO_ENABLED" => "0", "TZ" => "UTC"}
    output, status = Open3.capture2e(env, "#{prefix}/bin/go", "tool", "pprof", "-symbolize=none", *options, "profile.pb.gz", chdir: scratch)
    assert_predicate status, :success?, output
    output.force_encoding("UTF-8")
  end
end
