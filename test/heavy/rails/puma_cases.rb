# frozen_string_literal: true

# ../rack_test.rb runs these in the example application's folder. Each request goes through a real Puma.
require "./config/environment"
require "minitest/autorun"
require "puma"
require "puma/server"
require "socket"
require "tempfile"

class PumaCases < Minitest::Test
  REPLY = "HTTP/1.0 200 OK\r\n\r\nhello"

  RESPONSES = {
    array: ->(_env) { [200, {}, %w[hel lo]] },
    frozen: ->(_env) { [200, {}.freeze, ["hello"].freeze].freeze },
    content_length: ->(_env) { [200, {"content-length" => "5"}, ["hello"]] },
    enumerable: ->(_env) { [200, {}, %w[hel lo].each] },
    to_ary: ->(_env) { [200, {}, Rack::BodyProxy.new(["hello"]) {}] },
    to_path: ->(_env) { [200, {}, Struct.new(:to_path).new(__FILE__)] },
    file: ->(_env) { [200, {}, File.open(__FILE__)] },
    deleted_file: ->(_env) { [200, {}, Tempfile.create.tap { |file| file.write("hello") && file.rewind && File.delete(file.path) }] },
    stream: ->(_env) { [200, {}, ->(stream) { stream.write("hello") && stream.close }] },
    partial_hijack: ->(_env) { [200, {"rack.hijack" => ->(io) { io.write("hello") && io.close }}, []] },
    full_hijack: ->(env) { [-1, {}, []].tap { env["rack.hijack"].call.then { |io| io.write(REPLY) && io.close } } }
  }.freeze

  def setup
    @spans = []
    @subscription = GvlTracing.on_span { |span| @spans << span }
  end

  def teardown = @subscription.stop

  RESPONSES.each do |kind, app|
    define_method(:"test_the_#{kind}_response_is_sent_as_without_the_middleware") do
      assert_equal reply_of(app), reply_of(middleware(app))
      assert_equal [false], @spans.map(&:raised?)
    end
  end

  def test_a_hijacking_application_may_return_nil
    hijacked = Queue.new
    app = ->(env) { nil.tap { hijacked << env["rack.hijack"].call } }
    reply = reply_of(middleware(app)) do |server|
      io = hijacked.pop
      server.stop(true)
      io.write(REPLY)
      io.close
    end

    assert_equal [REPLY, [false]], [reply, @spans.map(&:raised?)]
  end

  def test_the_body_and_the_callbacks_are_within_the_span
    app = lambda do |env|
      body = Enumerator.new do |chunks|
        chunks << GvlTracing.span("body") { "hello" }
        add_callbacks(env)
      end
      [200, {}, body]
    end
    reply_of(middleware(app))

    assert_equal ["body", "rack.after_reply", "rack.response_finished", "(unrouted request)"], @spans.map(&:name)
  end

  def test_the_callbacks_of_a_request_that_raised_are_within_its_span
    reply_of(middleware(->(env) { add_callbacks(env).then { raise "failed" } }))

    assert_equal ["rack.after_reply", "rack.response_finished", "(unrouted request)"], @spans.map(&:name)
    assert_predicate @spans.last, :raised?
  end

  def test_the_completion_of_rails_executor_is_within_the_span
    test = Thread.current
    Rails.application.executor.to_complete { GvlTracing.span("completion") {} if test[:completing] }
    test[:completing] = true

    assert_match(/\AHTTP\S+ 200/, reply_of(Rails.application, "/products"))
    assert_equal ["completion", "ProductsController#index"], @spans.map(&:name).last(2)
  ensure
    test[:completing] = nil
  end

  private

  def middleware(app) = GvlTracing::Rack::Middleware.new(app)

  def add_callbacks(env)
    %w[rack.after_reply rack.response_finished].each { |key| env[key] << proc { GvlTracing.span(key) {} } }
  end

  # Returns once the server has stopped, and so has run its callbacks. A block is called before the reply is read.
  def reply_of(app, path = "/")
    server = Puma::Server.new(app, nil, log_writer: Puma::LogWriter.null, environment: "production", max_threads: 1)
    port = server.add_tcp_listener("127.0.0.1", 0).addr[1]
    server.run
    TCPSocket.open("127.0.0.1", port) do |socket|
      socket.write("GET #{path} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n")
      yield server if block_given?
      socket.read.sub(/^date: .*\n/i, "")
    end
  ensure
    server&.stop(true)
  end
end
