# frozen_string_literal: true

require_relative "test_helper"
require_relative "support/hog_among_users"
require_relative "support/stalling"

# Real threads that wait for real locks.
class LocksTest < GvlTest
  include HogAmongUsers

  # On 3.2 a release is noticed only afterwards.
  HOLDERS_HAVE_LINES = RUBY_VERSION >= "3.3"
  MODES = [{}, *([{flags: ["--yjit"]}, {env: MN_THREADS}] if HOLDERS_HAVE_LINES)].freeze

  def test_the_hog_of_a_mutex_gets_its_share
    MODES.each do |options|
      lock = assert_hog_gets_its_share("LOCK = Mutex.new", "LOCK.synchronize(&block)", lines: HOLDERS_HAVE_LINES, **options)

      assert_match(/\Amutex Mutex used at scenario.rb:[23]\z/, "#{lock[:kind]} #{lock[:name]}")
      assert_equal "lock", lock[:finding][:kind]
      assert_match(/was caused by .*span "hog", which was asleep/, lock[:finding][:message])
    end
  end

  def test_the_hog_of_a_monitor_gets_its_share
    ["Monitor.new", "Object.new.extend(MonitorMixin)"].each do |monitor|
      lock = assert_hog_gets_its_share("require 'monitor'; LOCK = #{monitor}", "LOCK.synchronize(&block)", lines: HOLDERS_HAVE_LINES)

      assert_match(/\Amonitor Monitor used at scenario.rb:[23]\z/, "#{lock[:kind]} #{lock[:name]}")
    end
  end

  def test_a_thread_that_loads_a_file_is_blamed_for_those_that_require_it
    report = measured(<<~RUBY)
      File.write("slow.rb", "LOADING << true; sleep 0.2")
      LOADING = Queue.new
      loader = Thread.new { GvlTracing.span("loader") { require_relative "slow" } }
      LOADING.pop
      Array.new(2) { Thread.new { GvlTracing.span("user") { require_relative "slow" } } }.each(&:join)
      loader.join
    RUBY
    lock = report[:locks].first

    assert_equal %w[require loader user], [lock[:kind], lock[:holders].first[:span], lock[:waiters].first[:span]]
    assert_includes report[:findings].first[:advice], "before the threads start"
  end

  def test_idle_workers_and_uncontended_locks_are_no_contention
    report = measured(<<~RUBY)
      jobs, lock, condition = Queue.new, Mutex.new, ConditionVariable.new
      workers = Array.new(3) { Thread.new { jobs.pop } } + [Thread.new { lock.synchronize { condition.wait(lock, 0.1) } }]
      own = Mutex.new
      20.times { own.synchronize { sleep 0.005 } }
      jobs.close
      workers.each(&:join)
    RUBY
    assert_equal [[], []], [report[:locks], report[:findings].map { _1[:kind] } & %w[lock pool no_free_thread]]
  end

  def test_a_thread_that_is_preempted_in_a_method_called_synchronize_waits_for_no_lock
    report = measured(<<~RUBY)
      def synchronize = (deadline = cpu_now + 0.25; 1000.times { Mutex.new.synchronize {} } while cpu_now < deadline)
      Array.new(2) { Thread.new { synchronize } }.each(&:join)
    RUBY
    assert_operator report[:locks].sum { _1[:waited_ms] }, :<, 1
  end

  def test_what_a_holder_did_covers_a_hold_of_many_slices
    report = measured(<<~RUBY)
      lock = Mutex.new
      lock.synchronize { blocked(Thread.new { lock.synchronize {} }).tap { sleep(0.2) && 200.times { File.read(__FILE__) } } }.join
    RUBY
    holder = report[:locks].first[:holders].first

    assert_in_delta holder[:held_ms], holder[:parts].values.sum, 0.001
    assert_operator holder[:parts][:sleep], :>, 190
  end

  def test_a_wait_that_outlasts_the_trace_keeps_its_span
    run = traced("lock = Mutex.new.tap(&:lock); blocked(Thread.new { GvlTracing.span('stuck') { lock.lock } }); sleep 0.05")
    run = scenario("note lock: GvlTracing::Report.load(#{run.path("out.json").dump}).to_h[:locks].first")

    assert_equal [["stuck", 1]], run[:lock][:waiters].map { _1.values_at(:span, :count) }
  end

  def test_a_wait_that_is_interrupted_or_never_ends_has_no_holder
    interrupts = %w[waiter.kill.join waiter.terminate.join waiter.exit.join Thread.kill(waiter).join waiter.wakeup waiter.run]
    interrupts.each do |interrupt|
      report = measured(<<~RUBY)
        lock = Mutex.new.tap(&:lock)
        waiter, _stuck = Array.new(2) { blocked(Thread.new { lock.lock }) }
        sleep 0.1
        #{interrupt}
        sleep 0.01
      RUBY
      lock = report[:locks].first

      assert_operator lock[:waited_ms], :>, 190
      assert_empty lock[:holders], interrupt
      assert_includes report[:findings].first[:advice], "deadlock"
    end
  end

  def test_a_monitor_and_a_dump_see_a_wait_that_began_before_them
    run = scenario(<<~RUBY, env: {"GVL_TRACING_MONITOR" => "60"})
      recorder = GvlTracing.flight_recorder("dumps", window: 0.1)
      lock = Mutex.new
      waiter = monitor = nil
      GvlTracing.span("holder") do
        lock.synchronize do
          waiter = blocked(Thread.new { lock.synchronize {} })
          monitor = GvlTracing.monitor
          3.times { sleep(0.1) && monitor.report }
        end
      end
      waiter.join
      note monitor: monitor.report.to_h, dump: GvlTracing::Report.load(recorder.dump).to_h
    RUBY
    %i[monitor dump].each do |source|
      lock = run[source][:locks].first

      assert_equal "holder", lock[:holders].first[:span], source
      assert_operator lock[:holders].first[:caused_ms], :>, 0.9 * lock[:waited_ms], source
    end
    assert_operator run[:monitor][:locks].first[:waited_ms], :>, 290
    assert_match(/ lock_waited_ms=\d{3}/, run.output)
  end

  def test_the_trace_draws_each_wait_with_an_arrow_from_the_releaser
    trace = traced(<<~RUBY).trace
      lock = Mutex.new
      lock.synchronize { blocked(named_thread("waiter") { lock.synchronize {} }) }.join
    RUBY
    rows = trace.in_category("wait").to_h { |row| [row["ph"], row] }

    assert_equal ["mutex", trace.named("waiter").tid], [rows["b"]["name"], rows["b"].dig("args", "tid")]
    assert_equal [rows["s"]["id"], trace.named("Main Thread").tid, trace.named("waiter").tid], [rows["f"]["id"], rows["s"]["tid"], rows["f"]["tid"]]
  end

  def test_a_fiber_that_computes_for_long_blocks_the_event_loop_and_busy_fibers_do_not
    skip "Ruby 3.2 samples only while another thread waits" if RUBY_VERSION < "3.3"

    scheduler = <<~RUBY
      #{Stalling.require_hog}
      RoundRobin = Class.new do
        def initialize = @ready = []
        def fiber(&) = Fiber.new(blocking: false, &).tap(&:resume)
        def kernel_sleep(*) = (@ready << Fiber.current) && Fiber.yield
        def close = (@ready.shift.resume until @ready.empty?)
        %i[io_wait block unblock fiber_interrupt].each { |hook| define_method(hook) { |*| raise NotImplementedError } }
      end
      def serve(&work) = Thread.new { Fiber.set_scheduler(RoundRobin.new) && 2.times { Fiber.schedule(&work) } }.join
    RUBY
    blocked = measured("#{scheduler}serve { sleep 0; Hog.keep_gvl(0.15) }\n")
    looping = measured("#{scheduler}serve { 6.times { sleep 0; 500.times { Hog.keep_gvl(0.0001) } } }\n")
    busy = measured("#{scheduler}serve { 150.times { sleep 0; Hog.keep_gvl(0.001) } }\n")

    assert_equal "event_loop", blocked[:findings].first[:kind]
    assert_match(/The worst is Hog.keep_gvl at scenario.rb:11\./, blocked[:findings].first[:message])
    time, unit = looping[:findings].first[:message].match(/for ([\d.]+) (m?s)/).captures
    assert_includes 400..looping[:duration_ms], time.to_f * ((unit == "s") ? 1000 : 1) # A busy machine stretches it.
    refute_includes busy[:findings].map { _1[:kind] }, "event_loop"
  end

  def test_a_timeout_that_ends_a_wait_is_not_taken_for_the_holder
    report = measured(<<~RUBY)
      lock = Mutex.new
      lock.synchronize do
        waiter = blocked(Thread.new { lock.synchronize {} rescue IOError })
        Thread.new { GvlTracing.span("timer") { sleep(0.1).then { waiter.raise(IOError) } } }.join
        waiter.join
      end
    RUBY

    assert_operator report[:locks].first[:waited_ms], :>=, 100
    refute_includes report[:locks].first[:holders].map { _1[:span] }, "timer"
  end

  def test_a_lock_keeps_its_name_while_idle_unless_it_may_hold_data
    run = scenario(<<~RUBY)
      class Cache < Mutex; end
      def here(lock) = lock.synchronize { blocked(Thread.new { lock.synchronize {} }) }.join
      def there(lock) = lock.synchronize { blocked(Thread.new { lock.synchronize {} }) }.join
      lock = Mutex.new
      report = GvlTracing.measure do
        here(lock)
        sleep 0.01
        Thread.new { 20.times { here(Cache.new) } }.join
        sleep 5.1
        note living: 2.times { GC.start }.then { ObjectSpace.each_object(Cache).count }
        there(lock)
      end
      note names: report.to_h[:locks].map { _1[:name] }
    RUBY

    assert_equal ["Mutex used at scenario.rb:2"], run[:names]
    assert_operator run[:living], :<=, 5
  end

  def test_locks_are_kept_alive_in_bounded_numbers_and_only_while_recording
    run = scenario(<<~RUBY)
      class Counted < Mutex; end
      def contend = Counted.new.then { |lock| lock.synchronize { blocked(Thread.new { lock.synchronize {} }) }.join }
      def living = 2.times { GC.start }.then { ObjectSpace.each_object(Counted).count }
      GvlTracing.measure { 300.times { contend }.then { note during: living } }
      note after: living
    RUBY

    assert_operator run[:during], :<=, 135
    assert_operator run[:after], :<=, 5
  end

  private

  def measured(code) = scenario("report = GvlTracing.measure do\n#{code}end\nnote report: report.to_h\nexit!(true)")[:report]
end
