# frozen_string_literal: true

require_relative "test_helper"

class ReasonsTest < GvlTest
  # Ruby code that blocks until its thread is killed, and how that must be shown.
  WAITS = {
    "sleep" => %w[sleeping sleep], "sleep 60" => %w[sleeping sleep], "Kernel.sleep 60" => %w[sleeping sleep],
    "mutex.lock" => %w[waiting mutex], "mutex.synchronize {}" => %w[waiting mutex],
    "monitor.enter" => %w[waiting mutex], "monitor.synchronize {}" => %w[waiting mutex],
    "Queue.new.pop" => %w[waiting queue], "Queue.new.pop(timeout: 60)" => %w[waiting queue],
    "SizedQueue.new(1) << 1 << 2" => %w[waiting queue],
    "Mutex.new.then { |own| own.synchronize { ConditionVariable.new.wait(own) } }" => %w[waiting condition],
    "Monitor.new.then { |own| own.synchronize { own.new_cond.wait(60) } }" => %w[waiting condition],
    "idle.join" => %w[waiting join], "idle.value" => %w[waiting join],
    "reader.read" => %w[waiting io], "reader.wait_readable" => %w[waiting io], "IO.select([reader])" => %w[waiting io],
    "socket.recv(1)" => %w[waiting io], "server.accept" => %w[waiting io],
    "Process.wait(child.pid)" => %w[waiting process]
  }.freeze

  def test_a_blocked_thread_says_on_what
    run = scenario(<<~RUBY)
      require "monitor"
      require "socket"
      mutex, monitor, idle = Mutex.new.lock, Monitor.new.tap(&:enter), Thread.new { sleep }
      (reader, _writer), (socket, _peer), server = IO.pipe, UNIXSocket.pair, UNIXServer.new("socket")
      child = IO.popen("cat", "w")
      GvlTracing.start("out.json") do
        threads = [#{WAITS.keys.map { |code| "named_thread(#{code.dump}) { #{code} }" }.join(", ")}]
        3.times { threads.each { |thread| blocked(thread) }; naps 5 }
      end
    RUBY
    trace = run.trace
    shown = WAITS.keys.to_h { |code| [code, trace.named(code).of("sleeping", "waiting").last.then { |slice| [slice&.name, slice&.reason] }] }
    assert_empty shown.to_a - WAITS.to_a
  end

  def test_an_extension_that_lets_go_of_the_gvl_is_a_c_call
    run = scenario(%(require "zlib"; GvlTracing.start("out.json") { Zlib.deflate("x" * 100_000) }))
    assert_equal ["c_call"], run.trace.named("Main Thread").reasons("waiting")
  end

  def test_waiting_for_a_ractor_says_so
    trace = traced("Ractor.new { sleep 0.2 }.then { |ractor| ractor.respond_to?(:join) ? ractor.join : ractor.take }", flags: ["-W0"]).trace
    assert_includes trace.named("Main Thread").reasons("waiting"), "ractor"
  end

  repeat_under_mn_threads
end
