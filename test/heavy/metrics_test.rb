# frozen_string_literal: true

require "test_helper"
require "support/other_gems"

# GvlTracing.metrics in plain Ruby, through every way in which a process can begin and end.
class MetricsTest < GvlTest
  HELPERS = <<~'RUBY'
    require "net/http"
    PORT = TCPServer.open("127.0.0.1", 0) { |server| server.addr[1] }

    def get(path = "/metrics") = Net::HTTP.start("127.0.0.1", PORT, nil) { |http| http.get(path) }
    def value(series, text = get.body) = text[/^gvl_tracing_#{Regexp.escape(series)} (.*)/, 1]&.to_f
    def jobs = value('spans_total{span="job"}')
    def work(count) = count.times { GvlTracing.span("job") {} }

    def eventually
      sleep 0.01 until (result = yield)
      result
    rescue Errno::ECONNREFUSED, Errno::ECONNRESET, EOFError
      sleep 0.01
      retry
    end
  RUBY

  def test_each_forked_child_is_counted_once_and_leaves_no_file
    run = metrics(<<~RUBY)
      handle = GvlTracing.metrics(port: PORT, interval: 3600, dir: "totals")
      work(1000) # Not yet counted, and not the children's to count.
      endings = [-> {}, -> { exit! }, -> { Process.kill(:TERM, Process.pid) && sleep }, -> { sleep(0.1).then { exec("true") } }]
      endings.flat_map { |ending| Array.new(3) { fork { work(10).then { ending.call } } } }.each { Process.wait(_1) }
      note threads: Thread.list.size
      handle.stop
      GvlTracing.metrics(port: PORT, dir: "totals")
      note jobs:, files: Dir.children("totals").sort
    RUBY

    assert_equal [1120, %w[server.lock totals.json], 1, ""], [run[:jobs], run[:files], run[:threads], run.output]
  end

  def test_the_port_and_the_totals_pass_from_a_killed_process_to_another
    run = metrics(<<~RUBY)
      def worker(count) = fork { GvlTracing.metrics(port: PORT, interval: 0.01).then { work(count) }.then { sleep } }
      pids, seen = [worker(1)], [eventually { jobs }]
      [10, 100].each do |count|
        pids << worker(count)
        eventually { jobs > count }
        Process.kill(:KILL, pids.first).then { Process.wait(pids.shift) }
        seen << eventually { jobs }
      end
      note seen:
    RUBY

    assert_equal [[1, 11, 111], ""], [run[:seen], run.output]
  end

  def test_a_child_does_not_keep_the_port_of_a_parent_that_has_ended
    run = metrics(<<~RUBY)
      Process.wait(fork do
        GvlTracing.metrics(port: PORT, interval: 0.01)
        work(1)
        fork { work(10).then { sleep } }
      end)
      note jobs: eventually { jobs.then { _1 if _1 == 11 } }
    RUBY

    assert_equal [11, ""], [run[:jobs], run.output]
  end

  def test_a_lock_that_is_held_over_many_intervals_is_blamed_in_full
    run = metrics(<<~RUBY)
      handle, lock = GvlTracing.metrics(port: PORT, interval: 0.01), Mutex.new
      report = GvlTracing.measure do
        GvlTracing.span("holder") { lock.synchronize { blocked(Thread.new { lock.synchronize {} }).tap { sleep 0.2 } } }.join
      end
      handle.stop
      GvlTracing.metrics(port: PORT)
      note text: get.body, lock: report.to_h[:locks].first
    RUBY
    caused = run[:text][/^gvl_tracing_lock_caused_seconds_total\{lock="#{run[:lock][:name]}",span="holder"\} (.*)/, 1]

    assert_operator run[:lock][:waited_ms], :>=, 200
    assert_in_delta run[:lock][:holders].first[:caused_ms], Float(caused) * 1000, 0.001
  end

  def test_promtool_accepts_any_names_and_their_number_is_bounded
    run = metrics(<<~'RUBY')
      handle = GvlTracing.metrics(port: PORT, interval: 3600)
      names = ["a\"b\\c\nd\re} 1", "nul\0", "nul\0\0", "\xFF".b, "é" * 500, "é" * 501, ""]
      names.each { |name| 2.times { GvlTracing.span(name) {} } }
      600.times { |number| GvlTracing.span("span #{number}") {} }
      handle.stop
      GvlTracing.metrics(port: PORT)
      note text: get.body
    RUBY
    output, status = Open3.capture2e("promtool", "check", "metrics", stdin_data: run[:text])
    counts = run[:text].scan(/^gvl_tracing_spans_total.* (\S+)$/).flatten.map(&:to_f)

    assert_equal [true, ""], [status.success?, output]
    assert_equal [401, 614], [counts.size, counts.sum]
  end

  def test_the_applications_registry_gets_the_clusters_totals_whatever_its_data_store
    run = metrics(<<~RUBY)
      require "prometheus/client"
      require "prometheus/client/data_stores/direct_file_store"
      Prometheus::Client.config.data_store = Prometheus::Client::DataStores::DirectFileStore.new(dir: "own")
      registry = Prometheus::Client.registry
      registry.counter(:orders_total, docstring: "Orders.").increment
      handle = GvlTracing.metrics(registry:, dir: "totals")
      note twice: (GvlTracing.metrics(port: PORT) rescue $!.message)
      2.times { Process.wait(fork { work(3) }) }
      note text: Prometheus::Client::Formats::Text.marshal(registry)
      handle.stop
      note left: registry.metrics.map(&:name)
    RUBY

    assert_empty ["orders_total 1.0", 'gvl_tracing_spans_total{span="job"} 6.0', "gvl_tracing_lost_events_total 0.0"] - run[:text].lines(chomp: true)
    assert_equal ["metrics are on already in this process, and would be counted twice", [:orders_total]], [run[:twice], run[:left]]
  end

  def test_intervals_wait_for_a_folder_that_cannot_be_written_and_a_child_does_not_repeat_them
    run = metrics(<<~RUBY)
      GvlTracing.metrics(port: PORT, interval: 0.01, dir: "totals")
      eventually { Dir.mkdir("totals/totals.json.new") rescue nil }
      work(5)
      eventually { File.read("output.txt").include?("failed") }
      reader, writer = IO.pipe
      child = fork { reader.getc.then { work(1) } }
      Dir.rmdir("totals/totals.json.new")
      eventually { jobs == 5 }
      writer.write("x").then { Process.wait(child) }
      note jobs: eventually { jobs.then { _1 if _1 > 5 } }
    RUBY

    assert_equal 6, run[:jobs]
    assert_match(/\Agvl-tracing: writing the metrics failed with Errno::EISDIR.*\n\z/, run.output)
  end

  def test_no_process_waits_for_the_lock_and_what_it_leaves_is_added_once
    run = metrics(<<~RUBY)
      def count(jobs) = GvlTracing.metrics(port: PORT, dir: "totals").tap { work(jobs) }.stop
      count(1)
      File.open("totals") { |folder| folder.flock(File::LOCK_EX).then { count(10) } }
      parts = Dir["totals/part*"].to_h { [_1, File.read(_1)] }
      count(100)
      parts.each { File.write(_1, _2) } # As if that process had been killed before it deleted them.
      count(1000)
      GvlTracing.metrics(port: PORT, dir: "totals")
      note jobs:, parts: [parts.size, Dir["totals/part*"].size]
    RUBY

    assert_equal [1111, [1, 0], ""], [run[:jobs], run[:parts], run.output]
  end

  def test_a_port_in_use_is_warned_of_and_taken_once_it_is_free
    run = metrics(<<~RUBY)
      other = TCPServer.new("127.0.0.1", PORT)
      GvlTracing.metrics(port: PORT, interval: 0.01)
      work(2)
      eventually { File.size?("output.txt") }
      other.close
      note jobs: eventually { jobs }
    RUBY

    assert_equal 2, run[:jobs]
    assert_match(/\Agvl-tracing: the metrics are counted, but cannot be served yet: Address already in use.*127.0.0.1:\d+\n\z/, run.output)
  end

  def test_other_requests_are_refused_and_stop_frees_the_port
    run = metrics(<<~'RUBY')
      handle = GvlTracing.metrics(port: PORT)
      def ask(text) = TCPSocket.open("127.0.0.1", PORT) { |socket| socket.write(text).then { socket.gets } }
      note answers: ["", "POST /metrics HTTP/1.1\r\n\r\n", "\xFF\n\n", "x" * 16_385].map { ask(_1)&.split&.at(1) }
      note codes: %w[/ /metrics /metrics?a=1].map { get(_1).code }
      handle.stop
      note stopped: (get rescue $!.class)
    RUBY

    assert_equal [[nil, "404", "404", "431"], %w[404 200 200], Errno::ECONNREFUSED], [run[:answers], run[:codes], run[:stopped]]
  end

  private

  def metrics(code) = scenario(HELPERS + code, flags: OtherGems.flags("metrics"), env: {"GVL_TRACING_SOCKET_DIR" => "shared"})
end
