# frozen_string_literal: true

require "test_helper"

class VmStatesTest < GvlTest
  WORKERS = 'Array.new(3) { |index| named_thread("worker #{index}") { naps 2; Array.new(50) { "x" * 99 } } }.each(&:join)' # standard:disable Lint/InterpolationCheck

  def test_gc_stress_beside_a_waiting_thread_comes_to_an_end
    run = traced(<<~RUBY, timeout: 60)
      Thread.new { loop { sleep 0.001 } }
      GC.stress = true
      20.times { Object.new }
      GC.stress = false
    RUBY

    assert_operator run.trace.count("gc"), :>=, 20
  end

  def test_frozen_threads
    run = scenario(<<~RUBY)
      gate = Queue.new
      early = Thread.new { gate.pop; naps 1 }.freeze
      GvlTracing.start("out.json") do
        late = Thread.new { gate.pop; naps 1 }.freeze
        gate.close
        [early, late].each(&:join)
      end
    RUBY

    assert_equal [0, 1, 1], run.trace.threads.map { |track| track.count("sleeping") }
  end

  def test_any_locale_and_default_encoding
    [[{"LC_ALL" => "C"}, []], [{}, %w[-E ISO-8859-1:UTF-8]], [{}, %w[-E Shift_JIS:EUC-JP]]].each do |env, flags|
      run = scenario(<<~'RUBY', env:, flags:)
        Dir.mkdir("d\xC3\xA9\xFF".b)
        Dir.chdir("d\xC3\xA9\xFF".b)
        GvlTracing.start("../out.json") { named_thread("caf\u00E9") { naps 1 }.join }
      RUBY

      assert_equal 1, run.trace.named("caf\u00E9").count("sleeping")
    end
  end

  def test_a_working_directory_that_changes_or_is_gone
    run = scenario(<<~RUBY)
      home = Dir.pwd
      Dir.mkdir("gone")
      GvlTracing.start("out.json") do
        Dir.chdir("gone")
        Dir.rmdir("../gone")
        note child: Process.wait(fork { naps 1 })
      end
      GvlTracing.start("\#{home}/next.json") { naps 2 }
    RUBY

    assert_equal [0, 1, 2], ["out.json", "out.#{run[:child]}.json", "next.json"].map { |name| run.trace(name).count("sleeping") }
  end

  def test_gc_stress
    run = scenario(<<~RUBY)
      GC.stress = 1 # Minor collections: major ones would take minutes.
      GvlTracing.start("out.json") { named_thread("worker") { naps 2 }.join }
      GC.stress = false
    RUBY

    assert_equal 2, run.trace.named("worker").count("sleeping")
    assert_operator run.trace.count("gc"), :>, 10
  end

  def test_compaction_while_the_stacks_of_discarded_code_are_sampled
    run = traced(<<~'RUBY')
      GC.auto_compact = true
      rival = Thread.new { loop { Thread.pass } }
      6.times do |round|
        Class.new { class_eval("def discarded_#{round} = (spin(0.03); GC.start)", "discarded.rb") }.new.send("discarded_#{round}")
        round.even? ? GC.compact : GC.verify_compaction_references(toward: :empty)
      end
      rival.kill.join
    RUBY

    assert_match(/discarded_\d/, JSON.generate(run.trace.rows))
    assert_empty run.trace.overlaps
  end

  def test_fibers_share_their_threads_track_and_one_may_be_left_inside_the_block
    run = scenario(<<~RUBY)
      Fiber.new { GvlTracing.start("out.json") { Fiber.yield } }.resume
      Enumerator.new { |out| loop { out << naps(1) } }.then { |steps| 3.times { steps.next } }
      GC.start
    RUBY

    assert_equal [3], run.trace.threads.map { |track| track.count("sleeping") }
  end

  def test_a_fiber_scheduler_is_never_called_by_start_or_stop
    run = scenario(<<~RUBY)
      class Scheduler
        CALLS = []
        %i[block unblock io_wait kernel_sleep fiber_interrupt].each { |name| define_method(name) { |*| CALLS << name } }
        def fiber(&) = Fiber.new(&).tap(&:resume)
      end
      Fiber.set_scheduler(Scheduler.new)
      Fiber.schedule { GvlTracing.start("out.json") { sleep 60 } }
      note calls: Scheduler::CALLS
    RUBY

    assert_equal [:kernel_sleep], run[:calls]
    assert_equal 1, run.trace.threads.size
  end

  def test_ractors_that_outlive_many_traces_while_renaming_their_threads
    run = scenario(<<~'RUBY')
      Warning[:experimental] = false
      Ractor.new { loop { Thread.current.name = "renamed"; sleep 0.0001 } }
      20.times { |round| GvlTracing.start("#{round}.json", buffer_size: 65_536 << round % 2) { naps 1 } }
    RUBY

    20.times { |round| assert_equal 1, run.trace("#{round}.json").threads.first.count("sleeping") }
  end

  # With any GC hook on, Ruby 3.2 crashes here.
  def test_a_ractor_whose_first_allocations_collect
    run = traced(<<~RUBY)
      Warning[:experimental] = false
      GC.stress = 1
      ractor = Ractor.new { 1 }
      ractor.respond_to?(:value) ? ractor.value : ractor.take
      GC.stress = false
      note description: ractor.inspect
      sleep 0.001 until Ractor.count == 1
      named_thread("collector") { GC.start }.join
    RUBY

    assert_includes run[:description], "scenario.rb:4"
    assert_predicate run.trace.named("collector").count("gc"), :positive?
  end

  def test_loading_the_gem_while_a_ractor_is_alive
    File.write(early = File.join(scratch, "early.rb"), "Warning[:experimental] = false; Ractor.new { Ractor.receive }")

    assert_workers_traced traced(WORKERS, flags: ["-r#{early}"])
  end

  def test_mn_threads
    run = traced(WORKERS, env: MN_THREADS)

    3.times { |index| assert_equal "died", run.trace.named("worker #{index}").slices.last.name }
  end

  def test_yjit
    skip "this Ruby was built without YJIT" unless defined?(RubyVM::YJIT)
    run = traced("Array.new(2) { Thread.new { spin 0.15 } }.each(&:join); #{WORKERS}; note on: RubyVM::YJIT.enabled?",
      flags: %w[--yjit --yjit-call-threshold=1])

    assert run[:on]
    assert_workers_traced run
  end

  def test_tracepoints_coverage_and_allocation_tracing_keep_working
    run = scenario(<<~RUBY)
      require "coverage"
      require "objspace"
      Coverage.start
      begun = 0
      TracePoint.trace(:thread_begin) { begun += 1 }
      ObjectSpace.trace_object_allocations_start
      GvlTracing.start("out.json") { #{WORKERS}; GC.start; set_trace_func(nil) }
      Thread.new {}.join
      note begun:, file: ObjectSpace.allocation_sourcefile(Object.new)
    RUBY

    assert_equal [4, "scenario.rb"], [run[:begun], run[:file]]
    assert_workers_traced run
  end

  private

  def assert_workers_traced(run)
    trace = run.trace

    assert_equal [2, 2, 2], Array.new(3) { |index| trace.named("worker #{index}").count("sleeping") }
  end
end
