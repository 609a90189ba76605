# frozen_string_literal: true

# ../rack_test.rb runs these in the example application's folder, with `child_spans` on.
require "./config/environment"
require "minitest/autorun"
require "gvl_tracing/sidekiq"
require "json"
require "objspace"
require "tmpdir"

class CleanupCases < Minitest::Test
  LIB = File.expand_path("../../../lib", __dir__)
  OK = ->(_env) { [200, {}, ["ok"]] }
  QUERY = "sql.active_record"
  RENDER = "render_partial.action_view"

  # No StandardError, so that the test is about spans whatever rescues those.
  Deadline = Class.new(Exception) # standard:disable Lint/InheritException

  class RenderingJob < ActiveJob::Base
    self.logger = Logger.new(nil)

    def perform = ActiveSupport::Notifications.instrument(RENDER) {}
  end

  WORK = {
    request: -> { serve { |env| ActiveSupport::Notifications.instrument(RENDER) { OK.call(env) } } },
    request_with_callbacks: -> { serve("rack.response_finished" => [], &OK) },
    request_within_a_request: -> { serve { |env| serve(&OK).then { OK.call(env) } } },
    sidekiq_job: -> { sidekiq_job { ActiveSupport::Notifications.instrument(RENDER) {} } },
    active_job: -> { RenderingJob.perform_now },
    query: -> { ActiveSupport::Notifications.instrument(QUERY) {} }
  }.freeze

  WORK.each do |kind, work|
    define_method(:"test_an_interrupt_at_any_step_of_a_#{kind}_leaves_no_span_around_later_work") do
      steps = 0
      depths = depths_of_later_spans do
        instance_exec(&work)
        while interrupted_at?(steps) { instance_exec(&work) }
          steps += 1
          serve(name: "later", &OK)
          sidekiq_job("later") {}
        end
      end

      assert_operator steps, :>, 10
      assert_equal({0 => steps * 2}, depths.tally)
    end
  end

  def test_a_request_keeps_nothing_though_it_is_never_closed
    assert_not_kept do |garbage|
      app = lambda do |env|
        env["rack.response_finished"] << proc { garbage }
        [200, {}, [garbage]]
      end
      GvlTracing::Rack::Middleware.new(app).call({"garbage" => garbage, "rack.response_finished" => []})
    end
  end

  def test_an_event_that_never_ends_keeps_no_payload
    assert_not_kept { |garbage| serve { |env| OK.call(env).tap { ActiveSupport::Notifications.instrumenter.start(RENDER, {garbage:}) } } }
  end

  def test_a_job_keeps_nothing
    assert_not_kept { |garbage| GvlTracing::Sidekiq::Middleware.new.call(garbage, {"jid" => "1", "args" => [garbage]}, "default") { garbage } }
  end

  private

  def serve(name: "request", **env, &app)
    body = GvlTracing::Rack::Middleware.new(app, name: ->(_env) { name }).call(env).last
    body.close if body.respond_to?(:close)
    env["rack.response_finished"]&.reverse_each { |callback| callback.call(env, 200, {}, nil) }
  end

  def sidekiq_job(name = "job", &) = GvlTracing::Sidekiq::Middleware.new.call(self, {"wrapped" => name, "jid" => "1"}, "default", &)

  # Raises at the given one of the gem's returns, which are where Ruby checks for interrupts. Thread#raise obeys
  # `handle_interrupt`, as an interrupt from another thread does. False if the block has fewer returns.
  def interrupted_at?(step, &block)
    seen = -1
    returns = TracePoint.new(:return, :b_return, :c_return) do |point|
      next if !point.path.start_with?(LIB) || point.method_id == :answered= # An attribute writer has no check.

      Thread.current.raise(Deadline) if (seen += 1) == step
    end
    returns.enable(target_thread: Thread.current, &block)
    assert_operator seen, :<, step, "the interrupt was lost"
    false
  rescue Deadline
    true
  end

  # For each span that ends with the name "later", how many were open around it.
  def depths_of_later_spans(&block)
    rows = Dir.mktmpdir do |folder|
      GvlTracing.start("#{folder}/out.json") { Thread.new(&block).join }
      JSON.parse(File.read("#{folder}/out.json")).select { |row| row["cat"] == "span" }
    end
    open = []
    rows.filter_map do |row|
      next open.push(row["name"]).then { nil } if row["ph"] == "b"

      open.size if open.pop == "later"
    end
  end

  # What outlasts a request or a job is the gem's fiber-local variables. This follows their references, since a count
  # after GC would depend on what is left on the machine's stack.
  def assert_not_kept
    subscription = GvlTracing.on_span {}
    garbage = Object.new
    roots = Thread.new do
      yield garbage
      Thread.current.keys.grep(/gvl_tracing/).map { |key| Thread.current[key] }.compact
    end.value

    refute_empty roots
    refute reachable_from(roots).include?(garbage.__id__), "the gem keeps the program's object"
  ensure
    subscription.stop
  end

  # The ids of the objects. A closure's variables are in an internal object, which comes in a new wrapper each time.
  def reachable_from(objects)
    seen = Set.new
    while (object = objects.pop)
      internal = ObjectSpace::InternalObjectWrapper === object
      next if internal ? object.type != :T_IMEMO : (Module === object || Fiber === object)

      id = internal ? object.internal_object_id : object.__id__
      objects.concat(ObjectSpace.reachable_objects_from(object).to_a) if seen.add?(id)
    end
    seen
  end
end
