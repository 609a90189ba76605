# frozen_string_literal: true

module GvlTracing
  # Traces one run of a test suite. Each process that runs a test writes a trace of its own, in which each test is a
  # span. The process that loaded the suite sums them up.
  class Suite
    TEST = {span_kind: "test"}.freeze
    TESTS_THREAD = {span_kind: "test", started_by_test: true}.freeze

    # A key of fiber storage, which a new thread inherits from the one that creates it.
    CURRENT_TEST = :gvl_tracing_test

    def self.wanted? = Environment.on?("GVL_TRACING")

    # Everything is read from the environment now, before a test can change or stub it.
    def initialize(framework)
      @with_page = Environment.on?("GVL_TRACING_HTML")
      load_summing_up
      @files = RunFiles.new(framework)
      @root = Dir.pwd
      @owner = Process.pid
      @starting = Mutex.new
      @forks = @trace = nil
      @thread_starts = TracePoint.new(:thread_begin) { charge_new_thread }
    end

    # `describe` returns the test's file, line and title.
    def around(describe)
      name = Guard.protect("tracing a test") do
        start_tracing unless @forks == Lifecycle.forks
        file, line, title = describe.call
        span_name(file, line, title)
      end
      return yield unless name

      outer = Fiber[CURRENT_TEST]
      begin
        Fiber[CURRENT_TEST] = name
        GvlTracing.span(name, attributes: TEST) { yield }
      ensure
        Fiber[CURRENT_TEST] = outer
      end
    end

    def finish
      return unless Process.pid == @owner

      @thread_starts.disable
      @trace&.stop_quietly
      Guard.protect("summing up the tests") do
        @files.conclude do |traces|
          Summary.new(Ranking.new(traces)).publish(@files.summary, $stdout)
          Page.publish(traces, @files.page, $stdout) if @with_page
        end
      end
    end

    private

    # Not at the end, when each read of a file might wait a whole timeslice for a thread that some test has leaked.
    def load_summing_up
      %w[../report/report_data ../traces/report_loader ../traces/summary_rows suite/ranking suite/run_files suite/summary].each { |file| require_relative file }
      require_relative "suite/page" if @with_page
    end

    # The place comes first, so that a title which is cut short still leaves the name unique.
    def span_name(file, line, title) = "#{UTF8.relative(file, @root).delete_prefix("./")}:#{line} #{UTF8.of(title)}"

    # A worker that was forked to run tests comes here too. A process that a test forks is not traced.
    def start_tracing
      @starting.synchronize do
        next if @forks == Lifecycle.forks

        @trace = Trace.new(TraceFile.new(TracePath.new(@files.new_trace)), Recorder::Settings.new, fork: :ignore).start
        @thread_starts.enable unless @thread_starts.enabled?
      ensure
        @forks = Lifecycle.forks
      end
    end

    # A span of the test's name covers the thread's whole life, so the test pays for it even after it has passed.
    def charge_new_thread
      name = Fiber[CURRENT_TEST]
      Spans.open(name, TESTS_THREAD) if name && Spans.wanted?(name)
    end
  end
end
