# frozen_string_literal: true

require "test_helper"

# Real bpftrace, attached by pid to the test's own child. It needs root, or sudo without a password.
class BpftraceTest < GvlTest
  AS_ROOT = Process.euid.zero? ? [] : %w[sudo -n]
  PROBES = %w[thread_started wants_gvl running waiting thread_died gc_enter gc_exit span_begin span_end].freeze
  COUNT_ALL = PROBES.map { |probe| "usdt:*:gvl_tracing:#{probe} { @#{probe}[arg0] = count(); }" }.join("\n")

  # `watched { }` runs its block while bpftrace is attached. It knows by the semaphores, which are raised only once each
  # probe is in place, so the library's notes are read here as a tracer reads them.
  PREAMBLE = <<~'RUBY'
    def semaphores
      range, path = File.foreach("/proc/self/maps", chomp: true).grep(%r{/native\.so$}).first.split(" ", 6).values_at(0, 5)
      addresses = File.binread(path).scan(/stapsdt\0.{16}(.{8})gvl_tracing\0/mn).map { |(bytes)| range.hex + bytes.unpack1("Q") }
      File.open("/proc/self/mem", "rb") { |memory| addresses.map { |address| memory.pread(2, address).unpack1("S") } }
    end

    def ask(request)
      File.write("request.tmp", "#{request} #{Process.pid}")
      File.rename("request.tmp", "request")
      sleep 0.01 while File.exist?("request")
    end

    def watched(probes = 9)
      ask :attach
      sleep 0.01 until semaphores.sum >= probes
      yield
      ask :detach
      note semaphores_left: semaphores.sum
    end

    def writes(count) = File.open(File::NULL, "w") { |null| count.times { null.syswrite("x") } }

    def work
      named_thread("worker") do
        20.times { GvlTracing.span("job") { writes 50 } }
        GC.start
      end.join
    end
  RUBY

  def test_it_counts_what_a_trace_holds_and_coming_and_going_costs_the_jmp_backend_nothing
    run, output = watch(<<~RUBY, "-e", COUNT_ALL)
      GvlTracing.start("out.json", backend: :jmp) do
        rounds = 0
        done = false
        steady = named_thread("steady") { (GvlTracing.span("steady") { writes 1 }; rounds += 1; sleep 0.001) until done }
        2.times { watched {} }
        done = true
        note rounds: steady.join && rounds
        watched { work }
      end
    RUBY
    trace = run.trace
    worker = trace.named("worker")
    counts = counts_for(worker.tid, output)
    spans = trace.in_category("span").map { [_1["ph"], _1.dig("args", "tid")] }

    assert_operator counts["wants_gvl"], :>, 1000
    assert_equal worker.count("wants_gvl"), counts["wants_gvl"]
    assert_equal [spans.count(["b", worker.tid]), spans.count(["e", worker.tid])], counts.values_at("span_begin", "span_end")
    assert_equal [worker.count("gc")] * 2, counts.values_at("gc_enter", "gc_exit")
    assert_equal [20, 1], counts.values_at("span_begin", "thread_started")

    steady = trace.named("steady")
    assert_equal ["jmp", 0, 0], [trace.metadata["backend"], trace.lost_events, run[:semaphores_left]]
    assert_equal run[:rounds], spans.count(["e", steady.tid])
    assert_operator steady.count("waiting"), :>=, run[:rounds]
  end

  def test_enabled_probes_fire_with_no_trace_even_in_a_forked_child
    _, output = watch("exit Process.wait2(fork { watched { work.then { sleep 0.2 } } }).last.success?", "-e", COUNT_ALL,
      env: {"GVL_TRACING_PROBES" => "1"})
    counts = counts_for(output[/^@span_begin\[(\d+)\]/, 1], output)

    assert_equal PROBES.sort, counts.keys.sort
    assert_equal [1, 1, 20, 20], counts.values_at("thread_started", "thread_died", "span_begin", "span_end")
    assert_equal counts["wants_gvl"], counts["running"]
    assert_operator counts["waiting"], :>=, 1000
  end

  def test_spans_carry_their_name_and_time_until_probes_are_disabled
    run, output = watch(<<~RUBY, "-e", "usdt:*:gvl_tracing:span_* { @[arg1, str(arg2)] = count(); }")
      watched(2) do
        GvlTracing.span("before") {}
        2.times { GvlTracing.enable_probes }
        note began: now
        GvlTracing.span("caf\\u00e9 %s") { |span| span.name = :renamed }
        note ended: now
        GvlTracing.disable_probes
        GvlTracing.span("after") {}
      end
    RUBY
    times, names = output.scan(/^@\[(\d+), (.*)\]: 1$/).sort.transpose

    assert_equal ["café %s", "renamed"], names
    times.each { assert_includes run[:began]..run[:ended], _1.to_i / 1e9 }
  end

  def test_the_example_of_waits
    assert_match(/^@wait_us: *\n\[.*\|@+/, run_example("waits", probes: 2))
  end

  def test_the_example_of_holders
    assert_operator run_example("holders", probes: 4).scan(/^@held_ns\[\d+\]: (\d+)/).flatten.sum(&:to_i), :>=, 500
  end

  def test_the_example_of_long_holds
    assert_match(/^@samples\[\n(.+\n)+?\]: \d+$/, run_example("long_holds", probes: 4))
  end

  private

  def run_example(name, probes:)
    code = "watched(#{probes}) { Array.new(2) { Thread.new { nil while cpu_now < 0.4 } }.each(&:join) }"
    watch(code, "#{ROOT}/examples/bpftrace/#{name}.bt", env: {"GVL_TRACING_PROBES" => "1"}).last
  end

  def counts_for(tid, output) = output.scan(/^@(\w+)\[#{tid}\]: (\d+)$/).to_h.transform_values(&:to_i)

  # Returns the scenario, and what the last bpftrace printed.
  def watch(code, *program, **options)
    log = File.join(scratch, "bpftrace.txt")
    run = scenario(PREAMBLE + code, **options) do |child|
      flunk("bpftrace ended:\n#{File.read(log)}") if tracer_ended?
      next unless File.exist?(child.path("request"))

      request, pid = File.read(child.path("request")).split
      (request == "attach") ? attach(pid, program, log) : detach
      File.delete(child.path("request"))
    end
    [run, File.read(log, encoding: "UTF-8")]
  ensure
    detach
  end

  def attach(pid, program, log)
    @tracer = Process.detach(spawn(*AS_ROOT, "bpftrace", "-p", pid, *program, %i[out err] => log, :pgroup => true))
  end

  def tracer_ended? = @tracer && !@tracer.alive?

  # bpftrace overlooks a signal that comes between two of its polls. It also drops what printf has not yet shown, which is
  # why these tests read only maps.
  def detach
    while @tracer&.alive?
      system(*AS_ROOT, "sh", "-c", "kill -INT #{@tracer.pid}")
      @tracer.join(15)
    end
    @tracer = nil
  end
end
