# frozen_string_literal: true

require "gvl-tracing"
require "json"
require_relative "../support/footprint"
require_relative "allocator"

# The traced side of the soak. For each folder named on standard input it makes traces there, and answers with its
# footprint. All choices come from the seed; the scheduler's do not.
class Workload
  ACTIVITIES = %i[switch contend churn compute collect compact annotate measure interrupt fork_child run_program].freeze
  WAYS_OUT = %i[leave_block break_out stop_from_thread stop_from_trap].freeze
  BUFFER_SIZES = [1024, 4096, 65_536, 1 << 20].freeze

  def initialize(seed)
    @random = Random.new(seed)
    @stopped = Queue.new
    trap(:USR1) { @stopped << GvlTracing.stop }
  end

  def serve
    $stdout.sync = true
    while (folder = $stdin.gets(chomp: true))
      pick(1..3).times { |index| trace_into("#{folder}/#{index}#{pick(%w[.json .json.gz])}") }
      puts JSON.generate(footprint)
    end
  end

  private

  def footprint
    figures = Footprint.take.to_h
    return figures unless Allocator::AVAILABLE

    Allocator.release_free_pages
    figures.merge(resident_kb: Footprint.resident_kb, allocated_kb: Allocator.allocated_kb)
  end

  def pick(choices) = choices.to_a.sample(random: @random)

  def either = pick([true, false])

  def trace_into(path)
    options = {buffer_size: pick(BUFFER_SIZES), gc: either, stacks: either, os_threads_view_enabled: either,
               fork: pick(%i[follow ignore]), max_events: pick([nil, nil, nil, 200])}
    GC.auto_compact = either
    alongside_a_napper { send(pick(WAYS_OUT), path, options) }
    raise "still running" if GvlTracing.running?
  end

  def alongside_a_napper
    napper = Thread.new { loop { GvlTracing.span("nap") { sleep 0.001 } } }
    yield
  ensure
    napper.kill.join
  end

  def leave_block(path, options) = GvlTracing.start(path, **options) { act }

  def break_out(path, options) = GvlTracing.start(path, **options) { break act }

  def stop_from_thread(path, options)
    GvlTracing.start(path, **options)
    act
    Thread.new { GvlTracing.stop }.join
  end

  def stop_from_trap(path, options)
    GvlTracing.start(path, **options)
    act
    Process.kill(:USR1, Process.pid)
    @stopped.pop
  end

  def act = pick(1..5).times { send(pick(ACTIVITIES)) }

  def in_threads(count = pick(2..4), &) = Array.new(count) { |index| Thread.new(index, &) }.each(&:join)

  def switch = in_threads { 200.times { File.stat(__dir__) && Thread.pass } }

  def contend
    lock = Mutex.new
    in_threads { 10.times { lock.synchronize { sleep 0.0002 } } }
  end

  def churn = in_threads(pick(10..60)) { |index| Thread.current.name = "churn \"#{index}\"" }

  # In code that is garbage soon after it has been sampled.
  def compute
    code = Class.new { class_eval("def run = 100_000.times { [_1].hash }", __FILE__, __LINE__) }
    in_threads(2) { code.new.run }
  end

  def collect = in_threads(2) { Array.new(5000) { "x" * 50 } && GC.start(full_mark: false) }

  def compact = GC.compact

  def annotate
    subscription = GvlTracing.on_span { |span| span.duration } if either
    in_threads do |index|
      50.times { GvlTracing.span("outer", attributes: {index:}) { GvlTracing.span("inner") { GvlTracing.mark("here") } } }
    end
  ensure
    subscription&.stop
  end

  def measure
    report = GvlTracing.measure { send(pick(%i[switch contend fork_child])) }
    raise "a report without threads" if report.to_h.fetch(:threads).empty?
  end

  def interrupt
    victim = Thread.new { GvlTracing.span("doomed") { sleep } }
    pick(0..3).times { Thread.pass }
    victim.kill.join
  end

  def fork_child
    activity = pick(%i[switch churn collect annotate])
    in_child = -> { Process.wait2(fork { send(activity) }).last }
    status = either ? in_child.call : Thread.new(&in_child).value
    raise "a child failed: #{status}" unless status.success?
  end

  def run_program = system("true", exception: true)
end

Workload.new(Integer(ARGV.fetch(0))).serve
