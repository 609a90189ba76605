# frozen_string_literal: true

require "test_helper"
require "gvl-tracing"
require_relative "../../examples/rails/script/clients"

# The real `falcon serve`, whose requests are fibers of one thread.
class FalconTest < GvlTest
  BOOT_SECONDS = 240

  RACKUP = <<~RUBY
    require "gvl_tracing/rack"
    SCORES = Random.new(1).then { |random| Array.new(1_000_000) { random.rand } }
    use GvlTracing::Rack::Middleware, name: ->(env) { env["PATH_INFO"] }
    run(lambda do |env|
      SCORES.sort if env["PATH_INFO"] == "/ranking"
      sleep 0.2 if env["PATH_INFO"] == "/slow"
      [200, {}, ["ok"]]
    end)
    File.write("ready", "")
  RUBY

  def test_a_sort_blocks_the_event_loop
    report = serve("/ranking" => 1, "/slow" => 2, "/fast" => 2)
    finding = report.to_h[:findings].find { |candidate| candidate[:kind].to_s == "event_loop" }

    assert finding, report.to_s
    assert_match(/config\.ru:#{RACKUP.lines.index { |line| line.include?("SCORES.sort") } + 1}\b/, finding[:message])
    assert_includes finding[:message], "/ranking"
  end

  # Loading the application, which makes the scores, blocks the loop too, but before there is any request.
  def test_a_request_that_only_waits_does_not
    report = serve("/slow" => 2, "/fast" => 2)

    assert_equal %w[/fast /slow], report.to_h[:spans].map { |span| span[:name] }.sort
    refute_includes report.to_h[:findings].map { |finding| finding[:kind].to_s }, "event_loop", report.to_s
  end

  private

  def path(name) = File.join(scratch, name)

  def serve(clients)
    File.write(path("config.ru"), RACKUP)
    with_falcon { |url| Clients.new(url).run(clients, 2) }
    GvlTracing::Report.load(*Dir[path("trace*.json")])
  end

  # Falcon does not tell which port it got, so a free one is chosen for it.
  def with_falcon
    url = TCPServer.open("127.0.0.1", 0) { |server| "http://127.0.0.1:#{server.addr[1]}" }
    command = [File.join(ROOT, "bin/with-gems"), "falcon", "falcon", "serve", "--bind", url, "--count", "1", "--graceful-stop", "60"]
    env = {"GVL_TRACING_OUTPUT" => path("trace.json")}
    falcon = Process.detach(spawn(env, *command, :chdir => scratch, [:out, :err] => [path("log"), "w"]))
    (BOOT_SECONDS * 20).times { break if File.exist?(path("ready")) || falcon.join(0.05) }
    assert_path_exists path("ready"), File.read(path("log"))
    yield url
  ensure
    Process.kill(:INT, falcon.pid) if falcon&.alive?
    Process.kill(:KILL, falcon.pid) if falcon && !falcon.join(BOOT_SECONDS)
  end
end
