# frozen_string_literal: true

require_relative "test_helper"
require_relative "support/listening"

# The listening program's side: nothing that a client or the folder does may affect it.
class ListenerTest < GvlTest
  include Listening

  def test_it_is_off_by_default_and_leaves_nothing_behind
    run = scenario(<<~RUBY, env: socket_env)
      note off: [File.exist?(#{sockets.dump}), Thread.list.size, defined?(Socket)]
      listener = GvlTracing.listen
      note same: listener.equal?(GvlTracing.listen), on: Dir.children(#{sockets.dump})
      2.times { listener.stop }
      note stopped: [Dir.children(#{sockets.dump}), Thread.list.size]
      Thread.handle_interrupt(Object => :never) { GvlTracing.listen }
    RUBY
    assert_equal [[false, 1, nil], true, ["#{run.pid}.sock"], [[], 1]], [run[:off], run[:same], run[:on], run[:stopped]]
    assert_empty Dir.children(sockets)
    assert_equal 0o700, File.stat(sockets).mode & 0o777
    assert_empty run.output
  end

  def test_threads_that_race_to_listen_share_one_socket_and_a_trap_handler_may_stop_it
    run = scenario(<<~RUBY, env: socket_env)
      counts = Array.new(20) do
        listener = Array.new(4) { Thread.new { GvlTracing.listen } }.map(&:value).first
        [Thread.list.size, Dir.children(#{sockets.dump}).size].tap { listener.stop }
      end
      listener = GvlTracing.listen
      stopped = Queue.new
      trap("USR1") { stopped << listener.stop }
      Process.kill(:USR1, Process.pid)
      stopped.pop
      note counts: counts.uniq, left: Dir.children(#{sockets.dump})
    RUBY
    assert_equal [[[1, 1]], []], [run[:counts], run[:left]]
    assert_empty run.output
  end

  def test_ruby_still_finds_a_deadlock_and_the_listener_outlives_it
    run = scenario(<<~RUBY, env: socket_env)
      GvlTracing.listen
      Thread.list.each { |thread| thread.join unless thread == Thread.current }
      begin
        Queue.new.pop
      rescue Exception => error
        note error: error.message
      end
      UNIXSocket.open("#{sockets}/\#{Process.pid}.sock") { |client| note answer: client.tap { client.puts "hello" }.gets }
    RUBY
    assert_match(/No live threads left/, run[:error])
    assert_match(/\Aerror it does not know/, run[:answer])
  end

  def test_a_trace_may_still_choose_the_buffer_and_the_backend
    run = listening('GvlTracing.start("out.json", buffer_size: 65_536, backend: :jmp)') do |child|
      assert_equal "ok\n", connect(child.pid, "gvl-tracing 1 attach 10\n").gets
    end
    refute_equal "hook", run.trace.metadata["backend"]
  end

  def test_a_folder_that_is_not_private_is_only_warned_of
    Dir.mkdir(sockets)
    File.chmod(0o755, sockets)
    File.symlink(scratch, link = File.join(scratch, "link"))
    run = scenario(<<~RUBY)
      #{[sockets, link, File.join(scratch, "x" * 120), File.join(scratch, "no/such")]}.each do |folder|
        ENV["GVL_TRACING_SOCKET_DIR"] = folder
        GvlTracing.listen
      end
      note threads: Thread.list.size
    RUBY
    assert_match(/\A.*not listening: .*open to other users.*\n.*symbolic link\n.*too long.*\n.*No such file.*\n\z/, run.output)
    assert_equal 1, run[:threads]
    assert_empty Dir.glob("**/*.sock", base: scratch)
  end

  def test_stale_sockets_are_swept_and_other_files_are_not
    run = scenario(<<~RUBY, env: socket_env)
      require "socket"
      Dir.mkdir(#{sockets.dump}, 0o700)
      Dir.chdir(#{sockets.dump})
      dead, other = Array.new(2) { Process.wait(fork { exit! }) }
      [dead, Process.pid].each { |pid| UNIXServer.new("\#{pid}.sock").close }
      File.write("\#{other}.sock", "")
      GvlTracing.listen
      note left: Dir.children(".").sort, expected: [other, Process.pid].map { "\#{_1}.sock" }.sort
    RUBY
    assert_equal run[:expected], run[:left]
    assert_empty run.output
  end

  def test_garbled_endless_silent_and_dying_clients_change_nothing
    run = listening('trap("PIPE", "SYSTEM_DEFAULT")') do |child|
      silent = connect(child.pid)
      ["system('touch ran')\n", "\xFF\0\n", "gvl-tracing 2 dump\n", "gvl-tracing 1 attach -1\n", "x" * 1000].each do |request|
        assert_match(/\Aerror it does not know this request/, connect(child.pid, request).gets)
      end
      [nil, "gvl-tracing 1 top 100\n", "gvl-tracing 1 dump\n"].each { |request| connect(child.pid, request).close }
      assert_equal "error no request came\n", silent.read
      assert_match(/\Aok\n\[\n.*\n\]\n\z/m, connect(child.pid, "gvl-tracing 1 attach 10\n").read)
    end
    assert_empty run.output
  end

  def test_clients_that_stall_cost_other_sinks_nothing
    stalled = []
    run = listening('flight = GvlTracing.flight_recorder("dumps"); 5000.times { GvlTracing.span("before") {} }', afterwards: <<~RUBY) do |child|
      GvlTracing.start("out.json") { 10_000.times { GvlTracing.span("step") {} } }
      flight.dump("dump.json")
    RUBY
      stalled = ["attach 60000", "dump"].map { |request| connect(child.pid, "gvl-tracing 1 #{request}\n") }
      assert_equal ["ok\n"] * 2, stalled.map(&:gets)
    end
    assert_equal [10_000, 15_000], %w[out.json dump.json].map { |name| run.trace(name).in_category("span").count { |row| row["ph"] == "e" } }
    assert_match(/\Agvl-tracing: the program asked for a dump; .*\n\z/, run.output)
  ensure
    stalled.each(&:close)
  end

  def test_too_many_clients_are_refused
    listening do |child|
      clients = Array.new(8) { connect(child.pid, "gvl-tracing 1 attach 60000\n") }
      assert_equal ["ok\n"] * 8, clients.map(&:gets)
      assert_refuses(/too many clients/, "attach", child.pid)
      clients.each(&:close)
    end
  end

  def test_a_child_listens_by_itself_and_inherits_no_socket
    client = nil
    run = listening(afterwards: <<~RUBY) { |parent| client = connect(parent.pid, "gvl-tracing 1 attach 60000\n").tap(&:gets) }
      def open_sockets = (3..64).count { |fd| File.socket?("/dev/fd/\#{fd}") }
      note child: Process.wait(fork { note forked: open_sockets, both: Dir.children(#{sockets.dump}).sort })
      note left: Dir.children(#{sockets.dump})
    RUBY
    assert_equal 1, run[:forked]
    assert_equal [[run.pid, run[:child]].map { "#{_1}.sock" }.sort, ["#{run.pid}.sock"]], [run[:both], run[:left]]
    assert_match(/\n\]\n\z/, client.read)
  end

  def test_a_descriptor_that_the_program_has_taken_over_is_left_alone
    run = scenario(<<~RUBY, env: socket_env)
      listener = GvlTracing.listen
      taken = IO.for_fd((3..64).find { |fd| File.socket?("/dev/fd/\#{fd}") }, autoclose: false)
      own = UNIXServer.new("own.sock")
      taken.reopen(IO.for_fd(own.fileno, autoclose: false))
      client = UNIXSocket.new("own.sock")
      sleep 0.01 until File.size?("output.txt")
      listener.stop
      note open: taken.stat.socket?, accepted: own.accept_nonblock.class.name
    RUBY
    assert_equal [true, "UNIXSocket"], [run[:open], run[:accepted]]
    assert_match(/has stopped listening: the program has closed the socket/, run.output)
  end

  def test_a_daemon_listens_under_its_new_pid
    run = scenario(<<~RUBY, env: socket_env)
      reader, writer = IO.pipe
      fork do
        GvlTracing.listen
        Process.daemon(false, true)
        note daemon: Process.pid, sockets: Dir.children(#{sockets.dump})
      end
      writer.close
      reader.read
    RUBY
    assert_equal ["#{run[:daemon]}.sock"], run[:sockets]
  end
end
