# frozen_string_literal: true

require "test_helper"
require "support/command_line"
require "support/rails_app"
require "net/http"

# Real Puma restarts under load, traced through GVL_TRACING_OUTPUT. No request may be missing from the traces.
class PumaRestartsTest < GvlTest
  include CommandLine

  CLIENTS = 3
  ANSWERS_PER_PROCESS = 50
  DEADLINE = 60

  # Each reply names the process that gave it. A hot restart keeps the pid, so the name has a random part.
  APPLICATION = <<~'RUBY'
    require "gvl_tracing/rack"
    boot = Random.bytes(4).unpack1("H*")
    use GvlTracing::Rack::Middleware, name: ->(env) { env["PATH_INFO"] }
    run ->(_env) { [200, {}, ["#{Process.pid} #{boot}"]] }
  RUBY

  def test_a_single_process_through_a_hot_restart
    assert_every_request_is_traced(config: "workers 0", processes: 1, signals: %i[USR2])
  end

  # With a preloaded application, Puma answers USR1 with a hot restart.
  def test_preloaded_workers_through_a_hot_and_a_phased_restart
    assert_every_request_is_traced(config: "workers 2; preload_app!", processes: 2, signals: %i[USR2 USR1])
  end

  def test_workers_that_are_not_preloaded_through_a_hot_and_a_phased_restart
    assert_every_request_is_traced(config: "workers 2; preload_app! false", processes: 2, signals: %i[USR2 USR1])
  end

  private

  def assert_every_request_is_traced(config:, processes:, signals:)
    @answers = {} # From a request's path to the process that answered it.
    with_puma(config) do |pid, port|
      under_load(port) do
        await_new_processes(processes, [])
        signals.each do |signal|
          earlier = @answers.values.uniq
          Process.kill(signal, pid)
          await_new_processes(processes, earlier)
        end
      end
    end
    files = Dir[File.join(scratch, "out*.json")]
    missing = @answers.keys - files.flat_map { |file| File.binread(file).scan(%r{/request-\d+-\d+}) }

    assert missing.empty?, "#{missing.size} of #{@answers.size} requests are in none of #{files.map { |file| File.basename(file) }}"
    files.each { |file| assert gvl_tracing("report", file, "--json").json[:complete], "#{file} is not complete" }
  end

  # Puma ignores a signal for a restart until it has booted, so this waits for its own word too.
  def await_new_processes(count, earlier)
    await("answers from #{count} new processes") do
      (@answers.values - earlier).tally.count { |_process, answers| answers >= ANSWERS_PER_PROCESS } >= count
    end
    @boots = @boots.to_i + 1
    await("boot number #{@boots}") { log.scan(/^booted$/).size >= @boots }
  end

  def with_puma(config)
    app = RailsApp.new(scratch)
    app.write("restarts.ru", APPLICATION)
    app.write("config/puma.rb", <<~RUBY)
      #{File.read(app.path("config/puma.rb"))}
      #{config}
      worker_check_interval 1
      after_booted { $stdout.syswrite("\\nbooted\\n") }
    RUBY
    port = TCPServer.open("127.0.0.1", 0) { |server| server.addr[1] } # A restart finds its socket again by the number.
    puma = Process.detach(spawn(app.env.merge("GVL_TRACING_OUTPUT" => "out.json"), "puma", "--bind", "tcp://127.0.0.1:#{port}",
      "--threads", "1:1", "restarts.ru", :chdir => scratch, :pgroup => true, [:out, :err] => [app.path("puma.log"), "a"]))
    await("Puma to listen") { log.include?("Listening on") }
    yield puma.pid, port
    Process.kill(:INT, puma.pid)
    assert puma.join(DEADLINE), "Puma did not stop:\n#{log}"
  ensure
    Process.kill(:KILL, -puma.pid) if puma&.alive?
  end

  def under_load(port)
    loading = true
    clients = Array.new(CLIENTS) do |client|
      Thread.new { (1..).each { |number| loading ? request(port, "/request-#{client}-#{number}") : break } }
    end
    yield
    loading = false
    clients.each(&:join)
  ensure
    clients&.each(&:kill)
  end

  def request(port, path)
    response = Net::HTTP.start("127.0.0.1", port, nil, max_retries: 0) { |http| http.get(path, "connection" => "close") }
    @answers[path] = response.body if response.is_a?(Net::HTTPOK)
  rescue EOFError, Errno::ECONNRESET
    nil # A process that is stopping may drop a connection, and that request has no answer.
  end

  def await(what)
    (DEADLINE * 50).times do
      return if yield

      sleep 0.02
    end
    flunk "waited in vain for #{what}:\n#{log}"
  end

  def log = File.read(File.join(scratch, "puma.log"))
end
