# frozen_string_literal: true

# ../rack_test.rb runs these in a bundle with Rack 2, and in one with Rack 3.
require "minitest/autorun"
require "gvl_tracing/rack"
require "rack"
require "sinatra/base"

class MiddlewareCases < Minitest::Test
  OK = ->(_env) { [200, {"content-type" => "text/plain"}, ["ok"]] }

  def setup
    @spans = []
    @subscription = GvlTracing.on_span { |span| @spans << span }
  end

  def teardown = @subscription.stop

  def test_it_passes_the_response_on_untouched_while_nothing_records
    @subscription.stop
    response = OK.call(nil)

    assert_same response, middleware(->(_env) { response }).call(env)
  end

  def test_it_keeps_to_racks_specification
    app = Rack::Lint.new(middleware(Rack::Lint.new(OK)))

    assert_equal "ok", Rack::MockRequest.new(app).get("/").body
    assert_equal [{span_kind: "request", method: "GET", status: 200}], @spans.map(&:attributes)
  end

  def test_the_span_lasts_until_the_body_is_closed_by_any_thread
    _, _, body = middleware(->(_env) { [200, {}, Enumerator.new { |chunks| chunks << sleep(0.02).to_s }] }).call(env)
    body.each {}
    assert_empty @spans
    Thread.new { body.close }.join

    assert_operator @spans.fetch(0).duration, :>=, 0.019
  end

  def test_bodies_that_are_never_closed_do_not_pile_up
    300.times { middleware.call(env) }.then { middleware.call(env).last.close }

    assert_equal 301, @spans.size
  end

  def test_an_asynchronous_response_is_left_empty
    response = middleware(->(_env) { [-1, {}, []] }, server_timing: true).call(env)

    assert_equal [[-1, {}, []], Array, 1], [response, response.last.class, @spans.size]
  end

  def test_an_exception_and_a_throw_end_the_span
    assert_raises(NotImplementedError) { middleware(->(_env) { raise NotImplementedError }).call(env) }
    catch(:async) { middleware(->(_env) { throw :async }).call(env) }

    assert_equal [true, false], @spans.map(&:raised?)
  end

  def test_what_a_hijacking_application_returns_is_passed_on
    assert_nil middleware(->(_env) {}, server_timing: true).call(env)
    assert_equal [false], @spans.map(&:raised?)
  end

  def test_a_frozen_response_is_served
    response = [200, {}.freeze, ["ok"].freeze].freeze

    assert_equal "ok", Rack::MockRequest.new(middleware(->(_env) { response }, server_timing: true)).get("/").body
  end

  def test_callbacks_that_are_never_called_leave_the_span_to_the_next_request
    %w[rack.response_finished rack.after_reply].each { |key| middleware.call(env.merge(key => [])) }
    middleware.call(env).last.close

    assert_equal 3, @spans.size
  end

  def test_after_reply_alone_is_within_the_span
    app = ->(env) { OK.call(env["rack.after_reply"] << -> { GvlTracing.span("callback") {} }) }
    body = middleware(app).call(env.merge("rack.after_reply" => callbacks = [])).last
    body.close if body.respond_to?(:close)
    callbacks.each(&:call)

    assert_equal ["callback", "(unrouted request)"], @spans.map(&:name)
  end

  def test_callbacks_that_the_application_lists_for_itself_are_not_waited_for
    middleware(->(env) { OK.call(env["rack.after_reply"] ||= []) }).call(env).last.close

    assert_equal 1, @spans.size
  end

  def test_a_request_within_a_request_leaves_the_outer_one_open
    inner = middleware(name: ->(_env) { "inner" })
    body = middleware(->(_env) { 2.times { inner.call(env) }.then(&OK) }).call(env).last
    assert_equal %w[inner inner], @spans.map(&:name)
    body.close

    assert_equal 3, @spans.size
  end

  def test_a_request_that_passes_twice_has_one_span
    middleware(middleware).call(env).last.close

    assert_equal 1, @spans.size
  end

  def test_a_route_names_the_span_and_nothing_of_the_clients_does
    sinatra = Sinatra.new do
      set :host_authorization, permitted_hosts: []
      get("/users/:id") { "ok" }
    end
    middleware(sinatra).call(env("/users/secret?token=secret")).last.close
    middleware.call(env("/secret", method: "SECRET")).last.close
    middleware(name: ->(_env) { "chosen" }).call(env).last.close

    assert_equal ["GET /users/:id", "(unrouted request)", "chosen"], @spans.map(&:name)
    refute_match(/secret/i, @spans.map(&:attributes).inspect)
  end

  def test_a_callback_that_raises_is_warned_of_once_and_fails_no_request
    app = middleware(name: ->(_env) { raise "no\e[2Jname" })
    _, warnings = capture_io { 3.times { assert_equal 200, Rack::MockRequest.new(app).get("/").status } }

    assert_equal ["gvl-tracing: naming a request failed with RuntimeError: no\\e[2Jname (said only once)\n"], warnings.lines
  end

  def test_queue_time_comes_in_every_proxys_unit
    queued = Time.now.to_r - 100
    stamps = ["t=#{format("%.3f", queued)}", (queued * 1e3).to_i.to_s, "t=#{(queued * 10**6).to_i}", (queued * 10**9).to_i.to_s]

    stamps.each { |stamp| assert_includes 99.99..(Time.now - Time.at(queued) + 30), queue_time(stamp), stamp }
    assert_includes 39.99..70, queue_time(stamps.first, "puma.request_body_wait" => 60_000, "CONTENT_LENGTH" => "1")
    assert_operator queue_time(stamps.first, "puma.request_body_wait" => 60_000), :>, 99.99, "Nothing was uploaded"
  end

  def test_a_senseless_stamp_gives_its_problem_and_no_queue_time
    now = Time.now.to_i
    {
      "malformed" => ["", "t=", "soon", "\xff", "1e400", "-1", "9" * 5000, "t=#{now}"],
      "in the future" => ["t=#{now + 600}.0", "#{now + 600}000"],
      "over an hour old" => ["t=1000000000.0", "#{now - 3700}000"]
    }.each do |problem, stamps|
      stamps.each { |stamp| assert_equal [nil, problem], [queue_time(stamp), @spans.last[:queue_problem]], stamp }
    end
  end

  def test_a_stamp_that_is_barely_ahead_is_no_problem
    assert_operator queue_time("t=#{Time.now.to_f + 0.01}"), :>=, 0
    assert_nil @spans.last[:queue_problem]
  end

  def test_a_socket_that_cannot_tell_gives_no_queue_time
    closed = TCPServer.new("127.0.0.1", 0).tap(&:close)

    [closed, UNIXSocket.pair.first, Object.new].each { |socket| assert_nil queue_time(nil, "puma.socket" => socket) }
  end

  def test_the_id_is_that_of_rails_or_else_the_requests_or_else_the_responses
    assert_equal "rails", request_id(rails: "rails", request: "request", response: "response")
    assert_equal "request", request_id(request: "request", response: "response")
    assert_equal "Root=1-5f:a@b", request_id(response: "Root=1-5f:a@b")
  end

  def test_what_does_not_look_like_an_id_is_left_out
    ["", "two words", "a\nb", "\e[2J", "\xff", "é", "a" * 256, ["a"], 7].each do |id|
      assert_nil request_id(rails: id, request: id, response: id), id.inspect
    end
  end

  def test_a_request_that_raises_has_its_id
    assert_raises(NotImplementedError) { middleware(->(_env) { raise NotImplementedError }).call(env.merge("HTTP_X_REQUEST_ID" => "a1")) }

    assert_equal "a1", @spans.last[:request_id]
  end

  def test_server_timing_is_opt_in_and_joins_what_is_there
    headers = {"Server-Timing" => "db;dur=1"}.freeze
    app = ->(_env) { [200, headers, 200_000.times.sum.then { [] }] }
    allowed = middleware(app, server_timing: ->(env) { env["staff"] })

    assert_same headers, middleware(app).call(env)[1]
    assert_same headers, allowed.call(env)[1]
    _, timed, body = allowed.call(env.merge("staff" => true))
    body.close
    assert_match(/\Adb;dur=1, gvl-running;dur=[\d.]+, gvl-waited;dur=[\d.]+, gvl-caused;dur=[\d.]+, gvl-gc;dur=[\d.]+\z/, timed["Server-Timing"])
    assert_includes 0.1..(@spans.last.running * 1010), timed["Server-Timing"][/running;dur=([\d.]+)/, 1].to_f
  end

  def test_wrong_options_are_named
    assert_match(/name must be callable/, assert_raises(ArgumentError) { middleware(name: "x") }.message)
    assert_match(/server_timing must be/, assert_raises(ArgumentError) { middleware(server_timing: "yes") }.message)
  end

  # Server-Timing subscribes for good, so the case in which nothing records runs first.
  def self.runnable_methods = super.sort_by { |name| name.include?("while_nothing_records") ? 0 : 1 }

  private

  def middleware(app = OK, **) = GvlTracing::Rack::Middleware.new(app, **)

  def env(path = "/", **) = Rack::MockRequest.env_for(path, **)

  def request_id(rails: nil, request: nil, response: nil)
    app = lambda do |env|
      env["action_dispatch.request_id"] = rails
      [200, {"x-request-id" => response}, []]
    end
    middleware(app).call(env.merge("HTTP_X_REQUEST_ID" => request)).last.close
    @spans.last[:request_id]
  end

  def queue_time(stamp, more = {})
    middleware.call(env.merge("HTTP_X_REQUEST_START" => stamp, **more)).last.close
    @spans.last[:queue_time]
  end
end
