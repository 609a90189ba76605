# frozen_string_literal: true

require "test_helper"
require "support/command_line"
require "etc"
require "socket"

# The test's own `view` is asked for its trace by a second user. It needs root, or sudo without a password.
class ViewOtherUserTest < GvlTest
  include CommandLine

  AS_ROOT = Process.euid.zero? ? [] : %w[sudo -n]
  TRACE = "#{ROOT}/test/fixtures/format_1.json"
  CLIENT = <<~'RUBY'
    require "socket"
    uid, host, port, path = ARGV
    address = Addrinfo.tcp(host, port)
    Process::Sys.setuid(Integer(uid))
    socket = Socket.new(address.afamily, :STREAM)
    socket.setsockopt(:IPV6, :V6ONLY, false) if address.ipv6?
    socket.connect(address)
    socket.write("GET #{path} HTTP/1.1\r\nOrigin: https://ui.example\r\n\r\n")
    print socket.read
  RUBY

  def test_only_its_own_user_gets_the_trace = assert_serves_only_its_user

  def test_the_same_holds_for_a_client_with_an_ipv6_socket = assert_serves_only_its_user(host: "::ffff:127.0.0.1")

  def test_the_same_holds_without_proc_as_on_macos
    hide = File.join(scratch, "hide.rb")
    File.write(hide, "File.singleton_class.prepend(Module.new { def readable?(path) = !path.to_s.start_with?('/proc/') && super })")
    assert_serves_only_its_user(env: {"RUBYOPT" => "-r#{hide}"})
  end

  private

  def assert_serves_only_its_user(host: "127.0.0.1", env: {})
    command = [*COMMAND, "view", TRACE, "--ui", "https://ui.example", "--no-browser", "--port", "0", "--timeout", "60"]
    Open3.popen3(env, *command) do |_input, output, errors, process|
      port, path = output.gets.match(%r{127\.0\.0\.1:(\d+)(/.*)}).captures
      assert_match(%r{\AHTTP/1.1 403 .*\r\n\r\n\z}m, fetch(Etc.getpwnam("nobody").uid, host, port, path))
      assert fetch(Process.euid, host, port, path).end_with?(File.binread(TRACE))
      assert_predicate process.value, :success?
      assert_match(/refused a request/, errors.read)
    ensure
      Process.kill(:KILL, process.pid) if process.alive?
    end
  end

  def fetch(uid, *address) = IO.popen([*AS_ROOT, RbConfig.ruby, "-e", CLIENT, uid.to_s, *address], "rb", &:read)
end
