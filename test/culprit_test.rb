# frozen_string_literal: true

require_relative "test_helper"

# Plants one culprit among innocent I/O threads, and expects it at the top of the report.
class CulpritTest < GvlTest
  SAMPLES_FREELY = RUBY_VERSION >= "3.3"

  STAGE = <<~RUBY
    WORDS = Array.new(300_000) { rand.to_s }

    def among_innocents(&culprit)
      done = false
      report = GvlTracing.measure do
        innocents = Array.new(3) do
          Thread.new { GvlTracing.span("innocent") { IO.select(nil, nil, nil, 0.001) } until done }
        end
        Thread.new(&culprit).join
        done = true
        innocents.each(&:join)
      end
      note report: report.to_h
    end
  RUBY

  # It counts the thread's CPU time, so a busy machine gives the sampler no less to see.
  RUBY_LOOP = <<~RUBY
    def crunch(ms)
      deadline = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :millisecond) + ms
      count = 0
      count += 1 until count % 50_000 == 0 && Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :millisecond) >= deadline # culprit
    end
  RUBY

  # Ruby 3.2 knows a C call only by its outlasting two of the scheduler's ticks, however fast the machine is.
  SORT = <<~RUBY
    def cpu_time = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
    def time_to_sort = cpu_time.then { |began| WORDS.sort && cpu_time - began }
    WORDS.concat(WORDS.shuffle) while RUBY_VERSION < "3.3" && time_to_sort < 0.4

    def order(words)
      words.sort # culprit
      words.size
    end
  RUBY

  # Returns the first blame row, and the location of the line that ends in "# culprit".
  def plant(definitions, culprit, **options)
    code = "#{STAGE}#{definitions}among_innocents { #{culprit} }\n"
    @report = scenario(code, **options)[:report]
    assert_in_delta @report[:waited_ms], @report[:blame].sum { _1[:caused_ms] } + @report[:unattributed_ms], 0.1
    [@report[:blame].first, "scenario.rb:#{code.lines.index { _1.end_with?("# culprit\n") } + 1}"]
  end

  # Ruby 3.2 cannot time a short C call, so a sample that finds the loop reading its clock is of unknown kind.
  def assert_blames(row, kind:, location:)
    kind = "unknown" if !SAMPLES_FREELY && kind == "ruby" && row[:method] == "Process.clock_gettime"
    assert_equal ["hog", kind, location], row.values_at(:span, :kind, :location), @report[:blame].first(3)
  end

  # Ruby 3.2 samples at the scheduler's tick, every 100 ms. It may miss briefer holds, but must name no other line.
  def assert_blames_brief_holds(row, location:)
    return assert_blames(row, kind: "ruby", location:) if SAMPLES_FREELY || row[:location]

    assert_equal ["hog", "unknown", nil], row.values_at(:span, :kind, :method), @report[:blame].first(3)
  end

  def test_a_ruby_loop
    [{}, MN_THREADS].each do |env|
      row, location = plant(RUBY_LOOP, 'GvlTracing.span("hog") { crunch 350 }', env:)
      assert_blames(row, kind: "ruby", location:)
    end
  end

  def test_a_large_sort
    row, location = plant(SORT, 'GvlTracing.span("hog") { order WORDS }')
    assert_blames(row, kind: "c_call", location:)
    assert_equal "Array#sort", row[:method]
  end

  def test_a_sort_straight_after_starting_a_thread
    row, location = plant(SORT, 'GvlTracing.span("hog") { waiter = Thread.new {}; order WORDS; waiter.join }')
    assert_blames(row, kind: "c_call", location:)
  end

  def test_garbage_collection
    row, location = plant(<<~RUBY, 'GvlTracing.span("hog") { 15.times { collect; sleep 0.003 } }')
      def collect
        GC.start # culprit
      end
    RUBY
    assert_equal ["hog", "gc", location], row.values_at(:span, :kind, :location)
  end

  def test_computing_followed_by_io
    row, location = plant(RUBY_LOOP, <<~RUBY)
      reader, writer = IO.pipe
      6.times { GvlTracing.span("hog") { crunch 50; writer.write("x") }; sleep 0.003 }
    RUBY
    assert_blames_brief_holds(row, location:)
  end

  def test_many_short_holds_between_sleeps
    row, location = plant(RUBY_LOOP, '100.times { GvlTracing.span("hog") { crunch 4; sleep 0.002 } }')
    assert_blames_brief_holds(row, location:)
  end

  def test_short_holds_with_deep_stacks_are_sampled_less_often_and_still_blamed
    deep = "def deep(depth) = depth.zero? ? crunch(1) : deep(depth - 1)\n"
    row, location = plant(RUBY_LOOP + deep, <<~RUBY)
      GvlTracing.start(#{File.join(scratch, "deep.json").dump}) { 400.times { GvlTracing.span("hog") { deep 200; sleep 0.001 } } }
    RUBY
    assert_blames_brief_holds(row, location:)
    return unless SAMPLES_FREELY

    samples = TraceRows.new(File.join(scratch, "deep.json")).in_category("sample").filter_map { |sample| sample["args"] }
    assert(samples.any? { |sample| sample["interval_ns"] >= 40e6 && sample["stall_ns"] < 1e6 }, "no sample stands for many holds")
  end

  # A tenth of each hold is on its first line. Ruby 3.2 sends many of its ticks just then.
  def test_the_start_of_brief_holds_is_not_blamed_for_the_rest
    plant(<<~RUBY, '600.times { GvlTracing.span("hog") { prepare 6_000; count 54_000; sleep 0.00001 } }')
      def prepare(n) = (n -= 1 while n > 0)
      def count(n) = (n -= 1 while n > 0) # culprit
    RUBY
    rows = @report[:blame].select { _1[:span] == "hog" }
    at_start = rows.select { _1[:method] == "Object#prepare" }.sum { _1[:caused_ms] }

    assert_operator at_start, :<, 0.35 * rows.sum { _1[:caused_ms] }, rows
    assert_equal SAMPLES_FREELY ? "Object#count" : "unknown", rows.first[:method] || rows.first[:kind]
  end

  def test_one_sort_among_short_holds_with_deep_stacks_is_still_a_c_call
    deep = "def deep(depth, &work) = depth.zero? ? work.call : deep(depth - 1, &work)\n"
    row, location = plant(SORT + deep, <<~RUBY)
      deep(100) do
        400.times { spin 0.0005; sleep 0.0005 }
        GvlTracing.span("hog") { order WORDS * 2 }
      end
    RUBY
    assert_blames(row, kind: "c_call", location:)
  end

  def test_a_hog_inside_a_gem_is_blamed_on_the_line_that_called_it
    library = File.join(scratch, "gems/cruncher-1.0.0/lib/cruncher.rb")
    FileUtils.mkdir_p(File.dirname(library))
    File.write(library, RUBY_LOOP)
    row, location = plant(<<~RUBY, 'GvlTracing.span("hog") { call_library }')
      require #{library.dump}
      def call_library
        crunch 350 # culprit
      end
    RUBY
    assert_blames(row, kind: "ruby", location:)
    assert_equal "Object#crunch", row[:method] if SAMPLES_FREELY
  end

  # Ruby 3.2 has no RubyVM::YJIT.enable.
  if SAMPLES_FREELY
    def test_under_yjit_a_sort_gets_its_method_and_line
      needs :helper_processes
      warm_up = "RubyVM::YJIT.enable\n200.times { order %w[b a] }\n"
      row, location = plant(SORT + warm_up, 'GvlTracing.span("hog") { order WORDS }')
      assert_equal %w[hog c_call], row.values_at(:span, :kind)
      assert_equal ["Array#sort", location], row.values_at(:method, :location)
    end

    def test_under_yjit_a_ruby_loop_gets_its_line
      row, location = plant("#{RUBY_LOOP}RubyVM::YJIT.enable\n200.times { crunch 0 }\n", 'GvlTracing.span("hog") { crunch 350 }')
      assert_blames(row, kind: "ruby", location:)
    end
  end

  # A busy machine pauses holders, which can change the verdict; test/findings_test.rb checks that on scripted traces.
  # Stalls are measured in CPU time, so no pause makes one.
  def test_innocents_alone_are_blamed_for_no_stall
    report = scenario("#{STAGE}among_innocents { sleep 0.4 }")[:report]

    assert_operator report[:spans].find { _1[:name] == "innocent" }[:stall_ms], :<, 20
    refute_includes report[:blame].map { _1[:kind] }, "c_call"
  end

  def test_without_stacks_the_span_is_still_blamed
    run = scenario(RUBY_LOOP + STAGE + <<~RUBY)
      GvlTracing.start("out.json", stacks: false) do
        Array.new(2) { Thread.new { GvlTracing.span("hog") { crunch 150 } } }.each(&:join)
      end
      note row: GvlTracing::Report.load("out.json").to_h[:blame].first
    RUBY
    assert_equal ["hog", "unknown", nil], run[:row].values_at(:span, :kind, :location)
    assert_empty run.trace.in_category("sample")
  end
end
