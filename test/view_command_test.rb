# frozen_string_literal: true

require "net/http"
require "shellwords"
require "socket"
require "zlib"
require_relative "test_helper"
require_relative "support/command_line"

# The test plays the browser. Nothing connects to the UI's address, and no real browser starts.
class ViewCommandTest < GvlTest
  include CommandLine

  TRACE = "#{ROOT}/test/fixtures/format_1.json"
  UI = "https://ui.example"
  NO_BROWSER = %w[BROWSER DISPLAY WAYLAND_DISPLAY WSL_DISTRO_NAME].to_h { |name| [name, nil] }.merge("PATH" => "").freeze

  def test_it_serves_the_file_once_and_ends
    errors = view(TRACE) do |url, address|
      assert_match(%r{\Ahttps://ui\.example/#!/\?url=http://127\.0\.0\.1:\d+/\h{32}/format_1\.json\z}, address)
      response = request(url)
      assert_equal [File.binread(TRACE), UI], [response.body, response["Access-Control-Allow-Origin"]]
    end
    assert_equal "gvl-tracing: open this address in a browser:\n", errors
  end

  def test_it_refuses_other_origins_paths_and_methods_and_goes_on
    view(TRACE) do |url|
      refusals = [request(url, origin: "https://ui.example.other.example"), request(url, origin: nil), request(url, "POST"),
        request(url + "/format_1.json"), request(url + "gvl_tracing_gem.json"), request(url + "/status", "POST")]
      assert_equal %w[403 403 405 404 404 404], refusals.map(&:code)
      assert_equal [nil], refusals.map { |response| response["Access-Control-Allow-Origin"] }.uniq
      assert_equal "true", request(url, "OPTIONS")["Access-Control-Allow-Private-Network"]
      assert_equal "200", request(url).code
    end
  end

  def test_idle_and_garbled_connections_do_not_hold_it_up
    view(TRACE) do |url|
      TCPSocket.open(url.host, url.port) do
        TCPSocket.open(url.host, url.port) { |socket| socket.write("\xFF\0\r\n\r\n") }
        TCPSocket.open(url.host, url.port).close
        assert_equal "200", request(url).code
      end
    end
  end

  def test_a_self_hosted_ui_keeps_its_path_and_its_origin_is_as_a_browser_sends_it
    view(TRACE, "--ui", "HTTP://Tools.Example:80/perfetto/#!/viewer") do |url, address|
      assert_match(%r{\Ahttp://tools\.example/perfetto/#!/\?url=}, address)
      assert_equal "200", request(url, origin: "http://tools.example").code
    end
  end

  def test_the_browser_gets_the_address_as_one_plain_argument
    FileUtils.cp(TRACE, trace = File.join(scratch, "a b&$(c)#.json"))
    File.mkfifo(told = File.join(scratch, "told"))
    browser = [RbConfig.ruby, "-e", "File.write(ARGV[0], ARGV[1])", told].shelljoin
    errors = view(trace, env: {"BROWSER" => "no-such-browser:#{browser}"}) do |url, address|
      assert_equal address, File.read(told)
      assert_match(%r{/a_b___c__\.json\z}, address)
      request(url)
    end
    assert_match(/opening this address in your browser/, errors)
  end

  def test_a_cut_trace_from_a_pipe_is_served_closed
    errors = view("-", stdin: Zlib.gzip(File.read(TRACE))[0..-200]) do |url|
      assert_equal "trace_end", JSON.parse(request(url).body).last["name"]
    end
    assert_match(/standard input: the file was cut short/, errors)
  end

  def test_it_gives_up_when_nobody_comes
    result = gvl_tracing("view", TRACE, "--ui", UI, "--port", "0", "--timeout", "50ms", env: NO_BROWSER, status: 1)
    assert_match(/did not fetch the trace within 0.05 s/, result.err)
  end

  def test_what_cannot_be_shown_is_refused_before_anything_is_served
    options = ["--ui", UI, "--no-browser", "--port", "0"]
    assert_refuses(/LICENSE: line 1, byte 1: not a trace/, "view", "#{ROOT}/LICENSE", *options)
    assert_refuses(/No such file or directory - missing/, "view", "missing", *options)
    assert_refuses(/Is a directory/, "view", ".", *options)
    assert_refuses(/name one trace/, "view", TRACE, TRACE, *options, status: 2)
    assert_refuses(/not an http or https address/, "view", TRACE, *options, "--ui", "ui.example", status: 2)
    assert_refuses(/a port from 0 to 65535/, "view", TRACE, *options, "--port", "70000", status: 2)
    TCPServer.open("127.0.0.1", 0) do |taken|
      assert_refuses(/port \d+ is in use/, "view", TRACE, *options, "--port", taken.addr[1].to_s)
    end
  end

  private

  # Yields the trace's URL and the whole address. The command must then end well. Returns its standard error.
  def view(trace, *options, env: {}, stdin: "")
    command = [*COMMAND, "view", trace, "--ui", UI, "--port", "0", "--timeout", "60", *options]
    Open3.popen3(NO_BROWSER.merge(env), *command) do |input, output, errors, process|
      input.binmode.write(stdin)
      input.close
      address = output.gets(chomp: true) or flunk errors.read
      yield URI(address[/url=(.*)/, 1]), address
      assert_predicate process.value, :success?
      errors.read
    ensure
      Process.kill(:KILL, process.pid) if process.alive?
    end
  end

  def request(url, verb = "GET", origin: UI)
    Net::HTTP.start(url.host, url.port, nil) do |http|
      http.request(Net::HTTPGenericRequest.new(verb, false, true, url.path, {"Origin" => origin}.compact))
    end
  end
end
