# frozen_string_literal: true

# ../opentelemetry_instrumentation_test.rb runs these in each order of loading, and with each of the two ways in which
# OpenTelemetry enters a Rack stack.
require "rails"
require "action_controller/railtie"
require "active_job/railtie"
require "connection_pool"
require "sidekiq"
require "tmpdir"
require "zlib"

# No Redis is used: the cases run the server's middleware chain themselves.
def Sidekiq.server? = true

GEM_FIRST = ENV.fetch("ORDER") == "gem_first"
libraries = %w[opentelemetry/sdk opentelemetry-instrumentation-rails opentelemetry-instrumentation-sidekiq]
libraries.insert(GEM_FIRST ? 0 : -1, "gvl-timeline").each { |library| require library }

EXPORTER = OpenTelemetry::SDK::Trace::Export::InMemorySpanExporter.new

class Application < Rails::Application
  config.load_defaults Rails::VERSION::STRING.to_f
  config.eager_load = false
  config.logger = Logger.new(nil)
  config.secret_key_base = "x" * 64
  config.hosts.clear
  config.active_job.queue_adapter = :inline
  config.action_dispatch.show_exceptions = :none
  config.root = Dir.mktmpdir(nil, Dir.pwd)

  initializer "opentelemetry", before: :load_config_initializers do
    rack = {use_rack_events: ENV.fetch("RACK_STYLE") == "events"}
    OpenTelemetry::SDK.configure do |sdk|
      OpenTelemetry::Instrumentation::Rack::Instrumentation.instance.install(rack)
      sdk.use_all
      sdk.add_span_processor(OpenTelemetry::SDK::Trace::Export::SimpleSpanProcessor.new(EXPORTER))
    end
  end
end
Application.initialize!

require "minitest/autorun"

# Notes OpenTelemetry's ids under the name that the gem's span will have.
module Work
  class << self
    attr_accessor :ids, :nested

    def call(name)
      context = OpenTelemetry::Trace.current_span.context
      ids[name] = [context.hex_trace_id, context.hex_span_id]
      nested.delete(name)&.call
    end
  end
end

class ThingsController < ActionController::Base
  def index = Work.call("ThingsController#index").then { head(:ok) }
end

class OuterJob < ActiveJob::Base
  def perform = Work.call(self.class.name)
end

class InnerJob < OuterJob
end

Application.routes.draw do
  get "/things" => "things#index"
  mount ->(_env) { Work.call("(unrouted request)").then { [200, {}, []] } }, at: "/mounted"
end

class OpenTelemetryCases < Minitest::Test
  RACK, SIDEKIQ, ACTIVE_JOB = %w[Rack Sidekiq ActiveJob].map { |name| "OpenTelemetry::Instrumentation::#{name}" }
  ATTRIBUTES = {
    "gvl_tracing.gvl_wait_ms" => :gvl, "gvl_tracing.lock_wait_ms" => :lock, "gvl_tracing.pool_wait_ms" => :pool, "gvl_tracing.gc_ms" => :gc
  }.freeze
  POOL = ConnectionPool.new(size: 1, timeout: 60) { Object.new }

  def setup
    Work.ids, Work.nested, @ids = {}, {}, {}
    EXPORTER.reset
    @subscription = GvlTracing.on_span { |span| @ids[span.name] = span.attributes.values_at(:trace_id, :span_id) }
  end

  def teardown = @subscription.stop

  def test_an_action_and_a_mounted_application
    %w[/things /mounted].each { |path| get(Application, path) }

    assert_own_ids 2
  end

  def test_a_rack_stack_in_this_order
    get(rack_stack, "/")

    assert_own_ids 1
  end

  def test_inline_jobs_within_a_request
    Work.nested = {"ThingsController#index" => -> { OuterJob.perform_later }, "OuterJob" => -> { InnerJob.perform_now }}
    get(Application, "/things")

    assert_own_ids 3
  end

  def test_a_sidekiq_job_within_another
    Work.nested = {"outer" => -> { sidekiq("inner") { Work.call("inner") } }}
    sidekiq("outer") { Work.call("outer") }

    assert_own_ids 2
  end

  def test_an_active_job_that_sidekiq_runs
    sidekiq("OuterJob") { ActiveJob::Base.execute(OuterJob.new.serialize.merge("provider_job_id" => "OuterJob")) }

    assert_own_ids 1
  end

  def test_the_programs_own_spans_do_not_replace_the_ids
    Work.nested = {"job" => -> { OpenTelemetry.tracer_provider.tracer("own").in_span("message", kind: :consumer) {} }}
    sidekiq("job") { Work.call("job") }

    assert_own_ids 1
    assert_equal OpenTelemetry::SDK::Trace::Export::SUCCESS, OpenTelemetry.tracer_provider.force_flush
  end

  def test_a_traces_profile_links_to_the_ids
    Work.nested = {"ThingsController#index" => -> { delay_a_thread.then { OuterJob.perform_later } }, "OuterJob" => -> { delay_a_thread }}
    GvlTracing.start("out.json") { get(Application, "/things") }

    assert_links GvlTracing::Report.load("out.json"), "ThingsController#index", "OuterJob"
  end

  def test_a_profile_links_to_a_job_that_has_not_ended
    Work.nested = {"OuterJob" => -> { delay_a_thread.then { GvlTracing.stop } }}
    GvlTracing.start("out.json")
    OuterJob.perform_later

    assert_links GvlTracing::Report.load("out.json"), "OuterJob"
  end

  def test_a_request_has_its_waits
    assert_waits("ThingsController#index", RACK) { get(Application, "/things") }
  end

  def test_a_request_has_its_waits_in_a_rack_stack_in_this_order
    assert_waits("(unrouted request)", RACK) { get(rack_stack, "/") }
  end

  def test_a_sidekiq_job_has_its_waits
    assert_waits("job", SIDEKIQ) { sidekiq("job") { Work.call("job") } }
  end

  def test_both_spans_of_an_active_job_that_sidekiq_runs_have_its_waits
    assert_waits("OuterJob", ACTIVE_JOB, SIDEKIQ) do
      sidekiq("OuterJob") { ActiveJob::Base.execute(OuterJob.new.serialize.merge("provider_job_id" => "OuterJob")) }
    end
  end

  def test_a_job_that_raises_has_its_waits
    assert_waits("job", SIDEKIQ) { assert_raises(IOError) { sidekiq("job") { Work.call("job").then { raise IOError } } } }
  end

  def test_what_is_not_measured_is_left_out
    get(Application, "/things")
    assert_equal [%i[gvl gc]], exported_waits.map { |_, waits| waits.keys }

    EXPORTER.reset
    @subscription.stop
    get(Application, "/things")
    refute_empty EXPORTER.finished_spans
    assert_empty exported_waits
  end

  private

  # The report of the same run has the same parts, and more only for the time outside OpenTelemetry's span.
  def assert_waits(name, *tracers, &)
    @subscription.stop
    Work.nested = {name => -> { wait_for_everything }}
    span = GvlTracing.measure(&).to_h[:spans].find { |row| row[:name] == name }

    assert_equal tracers, exported_waits.map(&:first)
    exported_waits.each do |_, waits|
      assert_equal ATTRIBUTES.values, waits.keys
      {gvl: 20, lock: 20, pool: 40, gc: 1}.each do |part, least|
        assert_includes least..(span[:parts][part] * 1.01 + 1), waits[part], part
      end
      %i[lock pool].each { |part| assert_in_delta span[:parts][part], waits[part], 1, part }
    end
  end

  def exported_waits
    spans = EXPORTER.finished_spans.map { |span| [span.instrumentation_scope.name, span.attributes.to_h.slice(*ATTRIBUTES.keys)] }
    spans.filter_map { |tracer, waits| [tracer, waits.transform_keys(ATTRIBUTES)] if waits.any? }
  end

  def wait_for_everything
    lock = Mutex.new
    wait_behind(0.02) { |work| lock.synchronize(&work) }
    wait_behind(0.04) { |work| POOL.with(&work) }
    hog = Thread.new { nil until @done }
    3.times { sleep 0.001 }
    @done = true
    hog.join
    GC.start
  end

  # Another thread takes what the block takes, and keeps it until this one has waited for that long.
  def wait_behind(seconds)
    waiter, taken = Thread.current, false
    holder = Thread.new do
      yield proc {
        taken = true
        Thread.pass until waiter.stop?
        sleep seconds + 0.001
      }
    end
    Thread.pass until taken
    yield proc {}
    holder.join
  end

  def rack_stack
    stack = [[GvlTracing::Rack::Middleware], OpenTelemetry::Instrumentation::Rack::Instrumentation.instance.middleware_args]
    assert_equal ENV["RACK_STYLE"] == "events", stack.last.first == Rack::Events
    builder = Rack::Builder.new(->(_env) { Work.call("(unrouted request)").then { [200, {}, []] } })
    in_order(stack).each { |middleware| builder.use(*middleware) }
    builder.to_app
  end

  def in_order(pair) = GEM_FIRST ? pair : pair.reverse

  def get(app, path) = assert_equal(200, Rack::MockRequest.new(app).get(path).status)

  def sidekiq(name, &)
    chain = Sidekiq.default_configuration.server_middleware
    pair = [GvlTracing::Sidekiq::Middleware, OpenTelemetry::Instrumentation::Sidekiq::Middlewares::Server::TracerMiddleware]
    assert_empty pair - chain.map(&:klass)
    in_order(pair).reverse_each { |middleware| chain.prepend(middleware) }
    chain.invoke(self, {"class" => name, "wrapped" => name, "jid" => name, "queue" => "default"}, "default", &)
  end

  # The new thread waits until this one is preempted.
  def delay_a_thread
    waiter = Thread.new {}
    nil while waiter.alive?
  end

  def assert_own_ids(count)
    assert_equal count, Work.ids.values.uniq.size
    assert_equal Work.ids, @ids
  end

  # A link holds its two ids as bytes, in the fields 1 and 2.
  def assert_links(report, *names)
    Work.ids.fetch_values(*names).each do |trace_id, span_id|
      assert report.export(:otlp).b.include?(["0a10#{trace_id}1208#{span_id}"].pack("H*")), "no link in the OTLP profile"
      assert Zlib.gunzip(report.export(:pprof)).include?(span_id), "no label in the pprof profile"
    end
  end
end
