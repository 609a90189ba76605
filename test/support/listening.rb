# frozen_string_literal: true

require "socket"
require_relative "command_line"
require_relative "stalling"

# Runs a listening program for a GvlTest, with its sockets in a folder of the test's own.
module Listening
  include CommandLine

  def sockets = File.join(scratch, "s")

  def socket_env = {"GVL_TRACING_SOCKET_DIR" => sockets}

  def gvl_tracing(*arguments, env: {}, **options) = super(*arguments.map(&:to_s), env: socket_env.merge(env), **options)

  # Calls the block once `code` has run, and then lets the program go on to `afterwards` and exit.
  def listening(code = "", afterwards: "", env: {"GVL_TRACING_LISTEN" => "1"}, **options)
    script = <<~RUBY
      #{Stalling.require_helpers}
      def await(name) = (sleep 0.01 until File.exist?(name))
      #{code}
      File.write("ready", "")
      await("done")
      #{afterwards}
    RUBY
    scenario(script, env: socket_env.merge(env), **options) do |run|
      next if !File.exist?(run.path("ready")) || File.exist?(run.path("done"))

      yield run
      signal(run, "done")
    end
  end

  def signal(run, name) = File.write(run.path(name), "")

  def eventually
    deadline = Time.now + 60
    sleep 0.01 until (result = yield) || Time.now > deadline
    result or flunk "it never happened, at #{caller(1, 1).first}"
  end

  def connect(pid, request = nil) = UNIXSocket.new(File.join(sockets, "#{pid}.sock")).tap { |socket| socket.write(request) if request }

  def fetched(name = "out.json", **options) = TraceRows.new(File.join(scratch, name), **options)
end
