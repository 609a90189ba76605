# frozen_string_literal: true

require_relative "test_helper"
require_relative "support/stalling"

class MeasureTest < GvlTest
  # Ruby says of this waiter that it sleeps.
  def test_a_thread_that_was_queued_before_it_began_is_seen_waiting
    run = scenario(<<~RUBY)
      #{Stalling.require_hog}
      GvlTracing.measure {}
      blocked(Thread.new { loop { sleep 0.001 } })
      Hog.keep_gvl(0.005)
      note report: GvlTracing.measure { Hog.keep_gvl(0.3) }.to_h
    RUBY

    assert_operator run[:report][:waited_ms], :>, 150
  end

  def test_a_mocked_clock_changes_no_figure
    run = scenario(<<~RUBY)
      def Process.clock_gettime(*) = 10**15
      def Time.now = Time.at(0)
      GvlTracing.start("out.json") { note report: GvlTracing.measure { sleep 0.05 }.to_h }
    RUBY

    assert_includes 50..60_000, run[:report][:duration_ms]
    assert_includes 50..60_000, run.trace.ms("sleeping")
    assert_in_delta Time.now.to_f, run.trace.metadata["origin_unix_ns"] / 1e9, 100
  end

  # A hog in a span, and a thread that waits for it.
  CONTEND = <<~RUBY
    def contend(span)
      hogging = true
      waiter = named_thread("waiter of \#{span}") { sleep 0.001 while hogging }
      named_thread("hog of \#{span}") { GvlTracing.span(span) { spin(0.15) } }.join
      hogging = false
      waiter.join
    end
  RUBY

  def span_names(report) = report[:spans].map { |span| span[:name] }.sort

  def test_it_blames_the_hog_without_writing_a_file
    run = scenario(CONTEND + 'note(report: GvlTracing.measure { contend("work") }.to_h, running: GvlTracing.running?)')
    report = run[:report]
    hog = report[:threads].find { |thread| thread[:name] == "hog of work" }

    assert_equal "work", report[:blame].first[:span]
    assert_equal [hog.slice(:pid, :tid)], report[:blame].first[:threads]
    assert_in_delta report[:waited_ms], report[:blame].sum { |row| row[:caused_ms] } + report[:unattributed_ms], 1e-6
    assert_equal [true, 0, false], [report[:complete], report[:lost_events], run[:running]]
    assert_equal %w[notes.bin output.txt scenario.rb], Dir.children(run.dir).sort
  end

  def test_the_live_report_equals_that_of_the_same_stretch_of_a_file
    run = scenario(CONTEND + <<~RUBY)
      def data_of(report) = report.instance_variable_get(:@data)
      live = GvlTracing.start("out.json") do
        GvlTracing.measure do
          contend("first")
          waiter = named_thread("napper") { naps(30) }
          GvlTracing.span("outer", attributes: {trace_id: "ab", span_id: "cd"}) do
            GvlTracing.span("sort") { Array.new(400_000) { rand.to_s }.sort }
            GC.start
          end
          waiter.join
          naps(5)
        end
      end
      process = data_of(live).processes.first
      file_origin = data_of(GvlTracing::Report.load("out.json")).processes.first.metadata[:origin_monotonic_ns]
      from, to = [process.began, process.ended].map { |time| Rational(time + process.metadata[:origin_monotonic_ns] - file_origin, 10**9) }
      read = GvlTracing.const_get(:ReportFactory).call(GvlTracing.const_get(:ReportLoader).new(from:, to:).read(["out.json"]))
      note(live: live.to_h, read: read.to_h, links: [live, read].map { |report| data_of(report).profile.filter_map(&:link).map(&:to_h) })
    RUBY

    assert_equal %w[first outer sort], span_names(run[:live])
    assert_equal(*[run[:live], run[:read]].map { |report| report.except(:runs) }) # Those count from each one's own origin.
    assert_equal [[{trace_id: "ab", span_id: "cd"}]] * 2, run[:links].map(&:uniq)
  end

  def test_a_nested_block_sees_only_its_own_part
    run = scenario(<<~RUBY)
      outer = GvlTracing.measure do
        GvlTracing.span("before") {}
        note(inner: GvlTracing.measure { GvlTracing.span("inside") { naps(1) } }.to_h)
        GvlTracing.span("after") {}
      end
      note(outer: outer.to_h)
    RUBY

    assert_equal %w[inside], span_names(run[:inner])
    assert_equal %w[after before inside], span_names(run[:outer])
  end

  def test_blocks_overlap_on_different_threads
    run = scenario(<<~RUBY)
      begun, go_on = Queue.new, Queue.new
      second = nil
      first = GvlTracing.measure do
        GvlTracing.span("early") {}
        second = Thread.new { GvlTracing.measure { begun.push(true) && go_on.pop } }
        begun.pop
        GvlTracing.span("both") {}
      end
      GvlTracing.span("late") {}
      go_on.push(true)
      note(first: first.to_h, second: second.value.to_h)
    RUBY

    assert_equal %w[both early], span_names(run[:first])
    assert_equal %w[both late], span_names(run[:second])
  end

  def test_every_way_out_of_the_block_ends_the_recording
    run = scenario(<<~RUBY)
      def recording? = GvlTracing.const_get(:Native).recording?
      raised = (GvlTracing.measure { raise "boom" } rescue $!.message)
      thrown = catch(:out) { GvlTracing.measure { throw :out, :thrown } }
      inside = Queue.new
      victim = Thread.new { GvlTracing.measure { inside.push(recording?) && sleep } }
      note(raised:, thrown:, during: inside.pop)
      victim.kill.join
      note(after: recording?)
    RUBY

    assert_equal ["boom", :thrown, true, false], %i[raised thrown during after].map { |key| run[key] }
  end

  def test_a_trap_that_raises_at_any_moment_leaves_nothing_recording
    run = scenario(<<~'RUBY')
      trap(:USR1) { raise Interrupt }
      GvlTracing.measure {}
      (1..).each do |moment|
        left = moment
        point = TracePoint.new(:line, :return, :b_return, :c_return) do |event|
          Process.kill(:USR1, $$) if event.path.match?(%r{/(measurement|recording|recorder|lifecycle)\.rb}) && (left -= 1).zero?
        end
        begin
          point.enable { GvlTracing.measure {} }
        rescue Interrupt
        end
        leaked = GvlTracing.const_get(:Native).recording?
        break note(moments: moment, leaked:) if leaked || left.positive?
      end
    RUBY

    refute run[:leaked], "at moment #{run[:moments]}"
    assert_operator run[:moments], :>, 20
  end

  def test_after_a_fork_each_process_reports_on_itself
    run = scenario(<<~RUBY)
      child = nil
      report = GvlTracing.measure do
        GvlTracing.span("before") {}
        child = fork
        GvlTracing.span(child ? "parent" : "child") { naps(1) }
      end
      note((child ? :parent : :child) => report.to_h)
      note(child_pid: child, status: Process.wait2(child).last.exitstatus) if child
    RUBY

    assert_equal 0, run[:status]
    assert_equal %w[before parent], span_names(run[:parent])
    assert_equal %w[child], span_names(run[:child])
    assert_equal [run[:child_pid]], run[:child][:threads].map { |thread| thread[:pid] }
  end

  def test_it_needs_a_block_and_the_main_ractor
    run = scenario(<<~RUBY)
      ractor = Ractor.new { GvlTracing.measure {} rescue $!.message }
      note(no_block: (GvlTracing.measure rescue $!.class), ractor: ractor.respond_to?(:value) ? ractor.value : ractor.take)
    RUBY

    assert_equal ArgumentError, run[:no_block]
    assert_match(/main Ractor/, run[:ractor])
  end
end
