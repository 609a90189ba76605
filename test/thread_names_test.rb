# frozen_string_literal: true

require_relative "test_helper"

class ThreadNamesTest < GvlTest
  def test_an_unnamed_thread_is_called_after_where_it_was_created
    trace = scenario(<<~RUBY).trace
      blocked Thread.new { sleep }
      GvlTracing.start("out.json") do
        Thread.new {}.join
        Thread.new { sleep }.kill.join
        Thread.new { Thread.current.report_on_exception = false; raise }.join rescue nil
        Thread.new { Thread.current.name = "brief"; Thread.current.name = nil }.join
      end
    RUBY
    assert_equal ["Main Thread", *[1, 3, 4, 5, 6].map { |line| "scenario.rb:#{line}" }], trace.names.sort
  end

  def test_the_last_name_wins_whoever_gave_it
    trace = traced(<<~RUBY).trace
      Thread.main.name = "boss"
      named_thread("first") { Thread.current.name = "renamed itself" }.join
      blocked(Thread.new { sleep }).name = "renamed by another"
      Thread.new { sleep }.tap { |thread| thread.name = "named before it ran" }.then { |thread| blocked thread }
      Thread.new { sleep }.tap { |thread| thread.name = "killed at birth" }.kill.join
      GC.start
    RUBY
    assert_equal ["boss", "renamed itself", "renamed by another", "named before it ran", "killed at birth"], trace.names
  end

  def test_a_thread_may_be_named_before_it_is_initialized
    trace = traced(<<~RUBY).trace
      Class.new(Thread) { def initialize = (self.name = "early") && super }.new {}.join
    RUBY
    assert_equal ["Main Thread", "early"], trace.names
  end

  def test_a_thread_of_a_library_says_which
    trace = scenario(<<~RUBY).trace
      require "timeout"
      def thread_in(file, name) = eval("Thread.new { Thread.current.name = name }", binding, file, 7).join
      GvlTracing.start("out.json") do
        thread_in "/usr/lib/ruby/gems/3.4.0/gems/puma-6.4.2/lib/puma/thread_pool.rb", "worker"
        thread_in "/bundle/ruby/3.4.0/bundler/gems/net-ssh-0123456789ab/lib/net/ssh.rb", nil
        thread_in "/app/jobs/import.rb", "mine"
        thread_in "/var/lib/shop/jobs/import.rb", "mine too"
        thread_in "/home/dev/pool/lib/pool/reaper.rb", "reaper"
        Timeout.timeout(60) { naps 2 }
      end
    RUBY
    assert_equal ["worker from puma", "ssh.rb:7 from net-ssh", "mine", "mine too", "reaper from pool"], trace.names[1..-2]
    assert_match(/\ATimeout.* from timeout\z/, trace.names.last)
  end

  def test_the_holder_lane_uses_a_name_given_during_the_hold
    # On Ruby 3.2 a woken thread says so only once the OS runs it, so the hog goes on until it has been preempted.
    trace = traced(<<~RUBY).trace
      ready = Queue.new
      waiter = blocked Thread.new { ready.pop }
      Thread.new { ready << true; Thread.current.name = "hog"; nil while waiter.alive? }.join
      waiter.join
    RUBY
    hog = trace.named("hog")
    preempted_at = hog.of("wants_gvl").find { |slice| slice.args["reason"] == "preempted" }.from
    holds = trace.rows.select { |row| row["ph"] == "b" && row.dig("args", "tid") == hog.tid && row["ts"] / 1000.0 < preempted_at }
    assert_equal "hog", holds.last["name"]
  end

  def test_any_name_gives_valid_json
    names = {
      %(quote " backslash \\ newline \n escape \e) => %(quote " backslash \\ newline \n escape \e),
      "поток 🧵" => "поток 🧵", "bad \xFF byte" => "bad \uFFFD byte", "größe".b => "größe",
      "café".encode("ISO-8859-1") => "café", "スレッド".encode("Shift_JIS") => "スレッド",
      "x.rb:1 run> @y" => "x.rb:1 run> @y"
    }
    trace = traced("Marshal.load(#{Marshal.dump(names.keys).dump}).each { |name| named_thread(name) {}.join }").trace
    assert_equal names.values, trace.names.drop(1)
  end

  def test_a_huge_name_is_cut_between_characters
    name = traced(%(named_thread("🧵" * 100_000) {}.join)).trace.names.last
    assert_match(/\A🧵{50,1000}\z/, name)
  end

  def test_renaming_behaves_as_it_does_untraced
    run = traced(<<~'RUBY')
      thread = Thread.current
      note errors: [1, "a\0b"].map { |name| (thread.name = name) rescue $!.class }, value: thread.public_send(:name=, "x")
    RUBY
    assert_equal [TypeError, ArgumentError], run[:errors]
    assert_equal "x", run[:value]
  end

  repeat_under_mn_threads
end
