# frozen_string_literal: true

# ../rack_test.rb runs these in a bundle with Puma. They check the queue time that Linux's socket gives.
require "minitest/autorun"
require "gvl_tracing/rack"
require "puma"
require "puma/configuration"
require "puma/server"

class QueueCases < Minitest::Test
  WAIT = 0.3
  TICK = Process.clock_getres(Process::CLOCK_MONOTONIC_COARSE)

  # A virtual machine's ticks come late while its host is busy.
  ROUNDING = TICK + 0.02

  def setup
    @spans, @entered, @gate = Queue.new, Queue.new, Queue.new
    @subscription = GvlTracing.on_span { |span| @spans << span }
    app = lambda do |env|
      @gate.pop if env["PATH_INFO"] == "/hold" && @entered.push(true)
      [200, {}, []]
    end
    config = Puma::Configuration.new(config_files: ["-"]) do |puma|
      puma.threads 1, 1
      puma.app GvlTracing::Rack::Middleware.new(app)
    end
    config.clamp
    @server = Puma::Server.new(config.app, nil, log_writer: Puma::LogWriter.null, max_threads: 1)
    @port = @server.add_tcp_listener("127.0.0.1", 0).addr[1]
  end

  def teardown
    @gate.close
    @server.stop(true)
    @subscription.stop
  end

  def test_a_wait_in_the_listen_backlog_counts
    assert_queues(connect) { @server.run }
  end

  def test_a_wait_for_a_thread_counts
    occupy_the_thread
    span = assert_queues(connect) { free_the_thread }

    assert_equal [1, nil], span.attributes.values_at(:threads, :queue_problem)
  end

  def test_a_kept_connections_wait_counts_and_its_idle_time_does_not
    @server.run
    socket = connect
    send_request(socket)
    finish(socket)
    sleep WAIT
    occupy_the_thread

    assert_queues(socket) { free_the_thread }
  end

  def test_a_slow_upload_does_not_count
    occupy_the_thread
    socket = connect
    socket.write("POST / HTTP/1.1\r\nhost: localhost\r\ncontent-length: 2\r\n\r\na")
    sleep WAIT

    assert_queues(socket, -> { socket.write("b") }) { free_the_thread }
  end

  # The first stamp is in the past by the time that it is read, but later than the request's arrival.
  def test_the_socket_stands_in_for_a_bad_stamp
    {"in the future" => -> { "t=#{Time.now.to_f + WAIT * 0.9}" }, "malformed" => -> { "soon" }}.each do |problem, stamp|
      occupy_the_thread
      socket = connect
      span = assert_queues(socket, -> { send_request(socket, "/", "x-request-start: #{stamp.call}\r\n") }) { free_the_thread }

      assert_equal problem, span[:queue_problem]
    end
  end

  def test_a_good_stamp_comes_before_the_socket
    @server.run
    socket = connect
    send_request(socket, "/", "x-request-start: t=#{Time.now.to_f - 100}\r\n")

    assert_in_delta 110, finish(socket)[:queue_time], 10.1
  end

  def test_one_tick_is_not_a_queue
    @server.run
    socket = connect
    times = Array.new(500) { send_request(socket).then { finish(socket)[:queue_time] } }

    assert_includes times, 0.0
    assert_empty times.select { |seconds| seconds.positive? && seconds < TICK * 1.5 }
  end

  private

  def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

  def connect = TCPSocket.new("127.0.0.1", @port)

  def send_request(socket, path = "/", headers = "") = socket.write("GET #{path} HTTP/1.1\r\nhost: localhost\r\n#{headers}\r\n")

  # Returns the request's span.
  def finish(socket)
    socket.gets("\r\n\r\n")
    @spans.pop(timeout: 60)
  end

  def occupy_the_thread
    @server.run unless @server.thread
    send_request(@holder = connect, "/hold")
    @entered.pop(timeout: 60)
  end

  def free_the_thread
    @gate << true
    finish(@holder)
  end

  # Sends a request, which cannot begin until the block is called. Returns its span.
  def assert_queues(socket, sender = -> { send_request(socket) })
    began = now
    sender.call
    sleep WAIT
    yield
    finish(socket).tap { |span| assert_includes (WAIT - ROUNDING)..(now - began + ROUNDING), span[:queue_time] }
  end
end
