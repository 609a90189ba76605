# frozen_string_literal: true

require "test_helper"
require "openssl"
require "time"
require "zlib"
require_relative "support/command_line"
require_relative "support/otlp_server"

class ExportSendingTest < GvlTest
  include CommandLine

  SECRET = "hunter2-token"
  PATIENT = {"OTEL_EXPORTER_OTLP_TIMEOUT" => "60000", "OTEL_EXPORTER_OTLP_HEADERS" => "Authorization=Bearer%20#{SECRET}"}.freeze
  TLS_FILES = {"CERTIFICATE" => "cert.pem", "CLIENT_CERTIFICATE" => "cert.pem", "CLIENT_KEY" => "key.pem"}.transform_keys { |name| "OTEL_EXPORTER_OTLP_#{name}" }.freeze

  def test_posts_what_it_would_write
    request = requests_of { |url| assert_empty send_to(url, "-o", "profile").err }.first
    assert_equal "POST /v1development/profiles HTTP/1.1", request.line
    assert_equal ["application/x-protobuf", "Bearer #{SECRET}"], request.headers.values_at("content-type", "authorization")
    assert_equal File.binread(File.join(scratch, "profile")), request.body
  end

  def test_sends_nothing_unless_asked
    assert_empty(requests_of { |url| gvl_tracing("export", trace, "-f", "otlp", "-o", "profile", env: {"OTEL_EXPORTER_OTLP_ENDPOINT" => url}) })
    assert_refuses(/set OTEL_EXPORTER_OTLP_ENDPOINT/, "export", trace, "--send")
  end

  def test_finds_the_path_as_the_specification_says
    requests = requests_of do |url|
      send_to("#{url}/own?tenant=1", env: {"OTEL_EXPORTER_OTLP_ENDPOINT" => "#{url}/ignored"})
      gvl_tracing("export", trace, "--send", env: {**PATIENT, "OTEL_EXPORTER_OTLP_ENDPOINT" => "#{url}/base/"})
      gvl_tracing("export", trace, "--send", env: {**PATIENT, "OTEL_EXPORTER_OTLP_ENDPOINT" => "#{url}/base", "OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT" => url})
    end
    assert_equal %w[/own?tenant=1 /base/v1development/profiles /], requests.map { |request| request.line.split[1] }
  end

  def test_the_signals_own_variables_win
    env = {"OTEL_EXPORTER_OTLP_PROFILES_HEADERS" => " a = 1%2C2 ,b=x=y,", "OTEL_EXPORTER_OTLP_PROFILES_COMPRESSION" => "gzip", "OTEL_EXPORTER_OTLP_COMPRESSION" => "none"}
    request = requests_of { |url| send_to(url, "-o", "profile", env:) }.first
    assert_equal ["1,2", "x=y", nil, "gzip"], request.headers.values_at("a", "b", "authorization", "content-encoding")
    assert_equal File.binread(File.join(scratch, "profile")), Zlib.gunzip(request.body)
  end

  def test_retries_what_may_pass
    [reply(429), reply(502), reply(503), reply(504), :close.to_proc].each do |failure|
      assert_equal 2, requests_of(failure, reply(200)) { |url| send_to(url) }.size
    end
  end

  def test_waits_as_long_as_it_is_told
    first, second = requests_of(reply(429, "Retry-After": 1), reply(200)) { |url| send_to(url) }
    assert_operator second.at - first.at, :>=, 1
  end

  def test_gives_up_at_once_when_told_to_wait_beyond_its_timeout
    [3600, (Time.now + 3600).httpdate].each { |time| assert_fails_once(/HTTP 503.*gave up after attempt 1/, reply(503, "Retry-After": time)) }
  end

  def test_does_not_repeat_a_refusal
    assert_fails_once(/HTTP 400: bad stack\n/, reply(400, "\x08\x03\x12\x09bad stack"))
    assert_fails_once(/HTTP 500: no\\e\[2J\n/, reply(500, "no\e[2J", type: "text/plain"))
    assert_fails_once(/HTTP 307/, reply(307, Location: "/elsewhere"))
  end

  def test_a_partial_success_is_a_failure_and_is_not_repeated
    assert_fails_once(/rejected 2 of the profiles: old\n/, reply(200, "\x0a\x07\x08\x02\x12\x03old"))
  end

  def test_passes_on_a_warning
    requests_of(reply(200, "\x0a\x05\x12\x03old")) { |url| assert_equal "gvl-tracing: the server warns: old\n", send_to(url).err }
  end

  def test_an_answer_that_is_not_otlp_is_no_success
    assert_fails_once(/not OTLP/, reply(200, "\x0a\x7f"))
    assert_fails_once(/web page/, reply(200, "<p>Sign in", type: "text/html"))
    assert_fails_once(/not HTTP/, "\x00\x00\x06\x04\n")
    assert_fails_once(/too long/, reply(200, "x" * (5 << 20)))
  end

  def test_a_slow_server_costs_only_the_timeout
    trickle = ->(socket) { socket.write("HTTP/1.1 200 OK\r\n") && loop { socket.write("A: b\r\n") && sleep(0.05) } }
    [->(_) { sleep }, trickle].each do |slow|
      requests_of(slow) { |url| assert_match(/no answer within 0.3 s/, send_to(url, status: 1, env: {"OTEL_EXPORTER_OTLP_TIMEOUT" => "300"}).err) }
    end
  end

  def test_a_dead_server_is_named_and_the_file_is_kept
    unheard = Socket.new(:INET, :STREAM).tap { |socket| socket.bind(Addrinfo.tcp("127.0.0.1", 0)) }
    address = "127.0.0.1:#{unheard.local_address.ip_port}"
    result = send_to("http://me:#{SECRET}@#{address}/?key=#{SECRET}", "-o", "profile", status: 1, env: {"OTEL_EXPORTER_OTLP_TIMEOUT" => "1000"})
    assert_match(%r{cannot send to http://#{address}/v1development/profiles: (Connection refused|no answer)}, result.err)
    assert_path_exists File.join(scratch, "profile")
  ensure
    unheard&.close
  end

  def test_hides_a_secret_that_the_server_repeats
    assert_fails_once(/HTTP 401: \[hidden\] is wrong, and so is \[hidden\]/, reply(401, "Bearer #{SECRET} is wrong, and so is #{SECRET}", type: "text/plain"))
  end

  def test_refuses_bad_settings_before_sending
    requests = requests_of do |url|
      ["a=1,#{SECRET}", "a=#{SECRET}%0D%0Ab:c", "a #{SECRET}=1"].each do |value|
        assert_match(/\Agvl-tracing: OTEL_EXPORTER_OTLP_HEADERS\b.*\n\z/, send_to(url, status: 1, env: {"OTEL_EXPORTER_OTLP_HEADERS" => value}).err)
      end
      [url.sub("http", "ftp"), url.delete_prefix("http://"), "#{url}/ #{SECRET}"].each { |bad| assert_match(/must be an http/, send_to(bad, status: 1).err) }
    end
    assert_empty requests
  end

  def test_warns_of_a_value_that_it_does_not_know_and_ignores_it
    {"TIMEOUT" => "5s", "PROTOCOL" => "grpc", "COMPRESSION" => "zstd"}.each do |name, value|
      variable = "OTEL_EXPORTER_OTLP_#{name}"
      requests = requests_of { |url| assert_match(/\Agvl-tracing: #{variable} .*ignored\n\z/, send_to(url, env: {variable => value}).err) }
      assert_equal 1, requests.size
    end
  end

  def test_an_ignored_value_leaves_the_general_variable_in_force
    env = {"OTEL_EXPORTER_OTLP_PROFILES_COMPRESSION" => "zstd", "OTEL_EXPORTER_OTLP_COMPRESSION" => "gzip"}
    assert_equal "gzip", requests_of { |url| send_to(url, env:) }.first.headers["content-encoding"]
  end

  def test_retries_when_a_tls_connection_is_dropped
    drop = ->(socket) { socket.to_io.shutdown }
    requests = requests_of(drop, reply(200), tls: mutual_tls) { |url| send_to(url, env: TLS_FILES) }
    assert_equal [requests.first.body] * 2, requests.map(&:body)
  end

  def test_a_profile_over_64_mib_goes_in_several_requests
    traces = (1..700).map { |pid| scripted("#{pid}.json", pid:) { hold(5) } }
    env = {**PATIENT, "OTEL_RESOURCE_ATTRIBUTES" => "padding=#{"x" * 100_000}"}
    bodies = requests_of { |url| gvl_tracing("export", *traces, "--endpoint", url, env:) }.map(&:body)
    assert_operator bodies.map(&:bytesize).max, :<=, 64 << 20
    assert_equal [350, 350], bodies.map { |body| body.scan("process.pid").size }
  end

  def test_one_process_is_divided_by_its_samples
    require "gvl-tracing"
    require "gvl_tracing/output/export"
    names = Array.new(40) { |number| "span <#{number}>" }
    data = GvlTracing.const_get(:ReportLoader).new.read([scripted { names.each { |name| span(name) { hold(5) } } }])
    requests = GvlTracing.const_get(:Export)::OTLPProfiles.new(data).requests(1500)
    assert_operator requests.map(&:bytesize).max, :<=, 1500
    assert_equal names.sort, requests.flat_map { |request| request.scan(/span <\d+>/n) }.uniq.sort
  end

  def test_takes_what_the_specification_allows
    env = {"OTEL_EXPORTER_OTLP_TIMEOUT" => "0", "OTEL_EXPORTER_OTLP_PROTOCOL" => "HTTP/PROTOBUF", "OTEL_RESOURCE_ATTRIBUTES" => "team=web,plain"}
    requests = requests_of { |url| assert_match(/\A.*OTEL_RESOURCE_ATTRIBUTES: entry 2.*ignored\n\z/, send_to(url, env:).err) }
    refute_includes requests.fetch(0).body, "team"
  end

  def test_checks_the_servers_certificate_and_shows_its_own
    requests = requests_of(tls: mutual_tls) do |url|
      assert_match(/certificate verify failed/, send_to(url, status: 1).err)
      assert_match(/OTLP_CERTIFICATE: /, send_to(url, status: 1, env: {"OTEL_EXPORTER_OTLP_CERTIFICATE" => trace}).err)
      send_to(url, env: TLS_FILES)
    end
    assert_equal 1, requests.size
  end

  private

  def trace = @trace ||= scripted { hold(50) }

  def reply(...) = OTLPServer.reply(...)

  def requests_of(*replies, **options) = OTLPServer.open(*replies, **options) { |server| server.requests.tap { yield server.url } }

  def send_to(url, *options, status: 0, env: {})
    gvl_tracing("export", trace, "--endpoint", url, *options, status:, env: PATIENT.merge(env)).tap { |result| refute_includes result.err, SECRET }
  end

  def assert_fails_once(message, answer)
    assert_equal 1, requests_of(answer) { |url| assert_match message, send_to(url, status: 1).err }.size
  end

  # One self-signed certificate serves both ends.
  def mutual_tls
    key = OpenSSL::PKey::EC.generate("prime256v1")
    certificate = OpenSSL::X509::Certificate.new
    certificate.version, certificate.public_key = 2, key
    certificate.subject = certificate.issuer = OpenSSL::X509::Name.parse("/CN=test")
    certificate.not_before, certificate.not_after = Time.now - 60, Time.now + 3600
    certificate.add_extension(OpenSSL::X509::ExtensionFactory.new.create_extension("subjectAltName", "IP:127.0.0.1"))
    File.write(File.join(scratch, "cert.pem"), certificate.sign(key, "SHA256").to_pem)
    File.write(File.join(scratch, "key.pem"), key.to_pem)
    OpenSSL::SSL::SSLContext.new.tap do |context|
      context.add_certificate(certificate, key)
      context.cert_store = OpenSSL::X509::Store.new.add_cert(certificate)
      context.verify_mode = OpenSSL::SSL::VERIFY_PEER | OpenSSL::SSL::VERIFY_FAIL_IF_NO_PEER_CERT
    end
  end
end
