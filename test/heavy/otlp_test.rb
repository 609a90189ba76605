# frozen_string_literal: true

require "test_helper"
require_relative "../support/lock_convoy"
require_relative "../support/native_code"
require_relative "../support/otlp_server"

# OpenTelemetry's own definitions decode what `export` writes and sends, and its own SDK supplies the ids.
class OTLPTest < GvlTest
  include NativeCode

  TRACE_ID = "0af7651916cd43dd8448eb211c80319c"
  SPAN_ID = "b7ad6b7169203331"

  def test_a_file_has_a_resource_for_each_process
    first = scripted do
      span("import", trace_id: TRACE_ID.upcase, span_id: SPAN_ID) { hold(400, kind: "c_call", stack: [["Array#sort", "", 0], *ScriptedTrace::STACK]) }
      %w[1 2].each { |id| span("own ids", trace_id: id, span_id: id) { hold(30) } }
    end
    env = {"OTEL_SERVICE_NAME" => "shop", "OTEL_RESOURCE_ATTRIBUTES" => "service.name=overruled,team=a%2Cb"}
    resources = decode(gvl_tracing("export", first, scripted("other.json", pid: 8) { hold(5) }, "-f", "otlp", "-o", "-", env:).out)

    assert_equal [["shop", "a,b", "web-1", 7], ["shop", "a,b", "web-1", 8]],
      resources.map { |resource| resource["attributes"].values_at("service.name", "team", "host.name", "process.pid") }
    caused = resources.dig(0, "profiles", 0)
    assert_equal ["gvl_caused", "nanoseconds", ScriptedTrace::ORIGIN_UNIX_NS], caused.values_at("type", "unit", "began")
    linked, unlinked = caused["samples"].partition { |sample| sample["link"] }
    assert_equal [{
      "stack" => [["Array#sort", "", 0], *ScriptedTrace::STACK], "link" => [TRACE_ID, SPAN_ID],
      "attributes" => {"thread.name" => "culprit", "thread.id" => 1, "gvl.span" => "import", "gvl.kind" => "c_call"},
      "values" => [400_000_000], "timestamps" => [ScriptedTrace::ORIGIN_UNIX_NS + 400_000_000]
    }], linked
    assert_equal [60_000_000], unlinked.map { |sample| sample["values"].sum }
  end

  def test_native_frames_have_their_mappings
    trace = recorded("Digester.fold(#{LONG})").path("out.json")
    samples = decode(gvl_tracing("export", trace, "-f", "otlp", "-o", "-").out).dig(0, "profiles", 0, "samples")
    stack = samples.map { |sample| sample["stack"] }.find { |frames| frames.dig(0, 2) == line_of("folds") }
    library = NativeCode.library("digester")
    id = NativeCode.tool("readelf", "--notes", library)[/Build ID: (\h+)/, 1]

    assert_equal %w[fold only_fold Digester.fold], stack.first(3).map(&:first)
    assert_equal [library, {"process.executable.build_id.gnu" => id}], stack.first.values_at(3, 4)
  end

  def test_a_trace_without_stacks_or_a_clock_is_valid_too
    samples = decode(gvl_tracing("export", scripted(ruby: nil) { hold(50, kind: nil) }, "-f", "otlp", "-o", "-").out).dig(0, "profiles", 0, "samples")
    assert_equal [[[["[thread culprit]", "", 0]], [50_000_000], []]], samples.map { |sample| sample.values_at("stack", "values", "timestamps") }
  end

  def test_locks_follow_the_gvls_profiles_with_the_reports_totals
    trace = traced(LockConvoy::PROGRAM).path("out.json")
    report = gvl_tracing("report", trace, "--json").json
    resource, *others = decode(gvl_tracing("export", trace, "-f", "otlp", "-o", "-").out)
    profiles = resource["profiles"].last(2)

    assert_empty others
    assert_equal %w[gvl_lock_caused gvl_lock_waited].zip(LockConvoy.totals(report)), totals(profiles)
    waiter = profiles.dig(1, "samples", 0)
    assert_equal({"gvl.span" => "waiter", "gvl.lock" => report.dig(:locks, 0, :name), "gvl.lock.kind" => "mutex"}, waiter["attributes"])
    assert_equal report.dig(:locks, 0, :waiters, 0, :location), waiter.dig("stack", 0).drop(1).join(":")
  end

  def test_the_locks_of_several_processes_have_a_resource_without_a_pid
    traces = [traced(LockConvoy::PROGRAM).path("out.json"), scripted("other.json", pid: 8) { hold(5) }]
    resources = decode(gvl_tracing("export", *traces, "-f", "otlp", "-o", "-").out)

    assert_equal [true, true, false], resources.map { |resource| resource["attributes"].key?("process.pid") }
    assert_equal LockConvoy.totals(gvl_tracing("report", *traces, "--json").json), totals(resources.last["profiles"]).map(&:last)
  end

  def test_a_server_receives_the_reports_totals_linked_to_the_sdks_span
    run = with_sdk(<<~RUBY)
      GvlTracing.start("out.json") do
        hog = Thread.new do
          TRACER.in_span("request") do |otel|
            note(ids: [otel.context.hex_trace_id, otel.context.hex_span_id])
            GvlTracing.span("import") { $started = true; i = 0; i += 1 while true }
          end
        end
        Thread.pass until $started
        naps(4)
        hog.kill.join
      end
    RUBY
    body = OTLPServer.open do |server|
      gvl_tracing("export", run.path("out.json"), "--endpoint", server.url, env: {"OTEL_EXPORTER_OTLP_TIMEOUT" => "60000"})
      server.requests.first.body
    end
    profiles = decode(body).dig(0, "profiles")
    report = gvl_tracing("report", run.path("out.json"), "--json").json

    expected = [report[:waited_ms] - report[:unattributed_ms], report[:waited_ms], report[:held_ms]].map { |ms| (ms * 1e6).round }
    assert_equal expected, profiles.map { |profile| profile["samples"].sum { |sample| sample["values"].sum } }
    assert_equal run[:ids], profiles[0]["samples"].max_by { |sample| sample["values"].sum }["link"]
  end

  def test_a_monitor_ships_a_profile_for_each_interval
    bodies = OTLPServer.open do |server|
      scenario(<<~RUBY)
        require "net/http"
        shipped = Queue.new
        monitor = GvlTracing.monitor(interval: 0.1) do |report|
          shipped << Net::HTTP.post(URI("#{server.url}"), report.export(:otlp), "Content-Type" => "application/x-protobuf").value
        end
        GvlTracing.span("work") { spin(0.01) } while shipped.size < 3
        monitor.stop
      RUBY
      server.requests.map(&:body).first(3)
    end
    beginnings = bodies.map { |body| decode(body).dig(0, "profiles", -1, "began") }
    assert_equal beginnings.sort.uniq, beginnings
    assert_in_delta Time.now.to_i, beginnings.first / 1e9, 600
  end

  def test_a_span_takes_the_sdks_ids_only_where_they_are_valid_and_not_given
    run = with_sdk(<<~RUBY)
      Warning[:experimental] = false
      GvlTracing.start("out.json") do
        attributes = ->(given) { GvlTracing.span("s", attributes: given, &:attributes) }
        note(outside: attributes.call({a: 1}))
        TRACER.in_span("request") do |otel|
          note(ids: {trace_id: otel.context.hex_trace_id, span_id: otel.context.hex_span_id})
          note(inside: attributes.call({a: 1}.freeze), given: attributes.call({"trace_id" => "mine"}))
          ractor = Ractor.new { GvlTracing.span("s") { :survived } }
          note(in_ractor: ractor.respond_to?(:value) ? ractor.value : ractor.take)
        end
      end
    RUBY
    assert_equal [{a: 1}, {a: 1, **run[:ids]}, {"trace_id" => "mine"}, :survived], %i[outside inside given in_ractor].map { |key| run[key] }
  end

  def test_a_request_takes_the_sdks_ids
    run = with_sdk(<<~RUBY)
      require "gvl_tracing/rack"
      GvlTracing.on_span { |span| note(taken: span[:span_id]) }
      TRACER.in_span("request") do |otel|
        note(id: otel.context.hex_span_id)
        GvlTracing::Rack::Middleware.new(->(_) { [200, {}, []] }).call({"REQUEST_METHOD" => "GET"}).last.close
      end
    RUBY
    assert_match(/\A\h{16}\z/, run[:id])
    assert_equal run[:id], run[:taken]
  end

  private

  def totals(profiles) = profiles.map { |profile| [profile["type"], profile["samples"].sum { |sample| sample["values"].sum }] }

  def with_sdk(code)
    load_path, status = Open3.capture2("#{ROOT}/bin/with-gems", "opentelemetry", "ruby", "-e", "print $LOAD_PATH.grep(%r{/gems/}).join(':')")
    assert_predicate status, :success?
    scenario(<<~RUBY + code, flags: ["-I#{load_path}"])
      require "opentelemetry/sdk"
      TRACER = OpenTelemetry::SDK::Trace::TracerProvider.new.tracer
    RUBY
  end

  def decode(bytes)
    prefix = IO.popen(["#{ROOT}/bin/from-conda", "otlp", "python=3.13", "opentelemetry-proto=1.45"], &:read).chomp
    json, errors, status = Open3.capture3("#{prefix}/bin/python", "#{ROOT}/test/support/decode_otlp.py", stdin_data: bytes, binmode: true)
    assert_predicate status, :success?, errors
    JSON.parse(json)
  end
end
