# frozen_string_literal: true

require "test_helper"
require "zlib"
require_relative "support/command_line"
require_relative "../lib/gvl_tracing"

# test/heavy/ gives the binary formats to their real readers.
class ExportCommandTest < GvlTest
  include CommandLine

  def test_folds_stacks_outermost_first_under_their_span
    assert_equal <<~TEXT, gvl_tracing("export", trace, "--format", "folded", "-o", "-").out
      <main> (/app/main.rb:3);Object#crunch (/app/jobs/crunch.rb:12);[GC] 20000000
      [span import];<main> (/app/main.rb:3);Object#crunch (/app/jobs/crunch.rb:12);Array#sort 400000000
    TEXT
  end

  def test_names_cannot_break_a_folded_line
    path = scripted { span("a;b\n\e 1") { hold(5, stack: [["x;y 2", "/app/z.rb", 0]]) } }
    assert_equal "[span a,b\\n\\e 1];x,y 2 (/app/z.rb) 5000000\n", gvl_tracing("export", path, "-f", "folded", "-o", "-").out
  end

  def test_the_library_gives_the_same_bytes
    report = GvlTracing::Report.load(trace)
    %i[pprof otlp folded].each do |format|
      result = gvl_tracing("export", trace, "--format", format.name, "-o", "profile", env: ENV.slice("OTEL_SERVICE_NAME", "OTEL_RESOURCE_ATTRIBUTES"))
      assert_equal [report.export(format).b, "", ""], [File.binread(File.join(scratch, "profile")), result.out, result.err]
    end
    assert_equal 0, report.export(:pprof).unpack1("@4V"), "gzip's header holds a time"
    assert_match(/:pprof or :otlp or :folded, not :svg/, assert_raises(ArgumentError) { report.export(:svg) }.message)
  end

  def test_a_trace_without_stacks_goes_by_thread_and_says_so
    path = scripted(ruby: nil) { hold(50, kind: nil) }
    result = gvl_tracing("export", path, "--format", "folded", "-o", "-")
    assert_equal ["[thread culprit] 50000000\n", "gvl-tracing: the trace has no stacks, so it is exported by thread\n"], [result.out, result.err]
    assert_match(/no wall clock/, gvl_tracing("export", path, "--format", "otlp", "-o", "profile").err)
  end

  def test_says_what_is_missing
    assert_match(/lost 9 events/, gvl_tracing("export", scripted { hold(5) && lose(9) && pass(5) }, "-f", "pprof", "-o", "profile").err)
    assert_match(/nothing to draw/, gvl_tracing("export", scripted { pass(5) }, "-f", "folded", "-o", "profile").err)
  end

  def test_the_limit_on_links_concerns_an_export_and_not_a_report
    path = scripted { 5000.times { |id| span("GET /", trace_id: "%032x" % (id + 1), span_id: "1" * 16) { hold(2) } } }
    assert_match(/\Agvl-tracing: the limit on links was reached.*\n\z/, gvl_tracing("export", path, "-f", "otlp", "-o", "profile").err)
    refute_match(/limit/, GvlTracing::Report.load(path).to_s)
  end

  def test_takes_the_filters_of_report
    assert_match(/\A[^\n]+\[GC\] 20000000\n\z/, gvl_tracing("export", trace, "-f", "folded", "-o", "-", "--from", "450ms").out)
  end

  def test_processes_that_share_a_pid_are_not_mixed_up
    before = scripted("before.json", names: %w[old victim]) { hold(5) }
    after = scripted("after.json", names: %w[new victim], origin: 2000) { hold(7) }
    profile = gvl_tracing("export", after, before, "-f", "otlp", "-o", "-").out.b
    starts = [0, 2_000_000_000].map { |offset| [ScriptedTrace::ORIGIN_UNIX_NS + offset].pack("Q<") }
    holds = ["\xC0\x96\xB1\x02".b, "\xC0\x9F\xAB\x03".b] # 5 ms and 7 ms, as varints.

    resources = profile.split("process.pid").drop(1)
    assert_equal starts.zip(holds), resources.map { |resource| (starts + holds).select { |bytes| resource.include?(bytes) } }
  end

  def test_never_overwrites_its_input
    before = File.read(trace)
    assert_refuses(/is an input/, "export", trace, "--format", "pprof", "-o", File.basename(trace))
    assert_equal before, File.read(trace)
  end

  def test_a_failure_leaves_the_earlier_output_alone
    File.write(output = File.join(scratch, "profile"), "earlier")
    assert_refuses(/export_command_test\.rb/, "export", __FILE__, "--format", "pprof", "-o", output)
    assert_equal ["earlier", ["profile"]], [File.read(output), Dir.children(scratch)]
    assert_refuses(/No such file.*absent/, "export", trace, "--format", "pprof", "-o", "absent/profile")
  end

  def test_wrong_usage
    assert_refuses(/name a trace/, "export", "-f", "pprof", "-o", "profile", status: 2)
    {%w[-o profile] => /name a --format/, %w[-f svg -o profile] => /expected pprof/, %w[-f pprof] => /name a file/, %w[-f pprof --send] => /only --format otlp/}
      .each { |options, message| assert_refuses(message, "export", trace, *options, status: 2) }
    assert_match(/would garble the terminal/, on_terminal("export", trace, "-f", "pprof", "-o", "-"))
  end

  private

  def trace
    @trace ||= scripted do
      span("import") { hold(400, kind: "c_call", stack: [["Array#sort", "", 0], *ScriptedTrace::STACK]) }
      pass(100)
      hold(20, kind: "gc")
    end
  end
end
