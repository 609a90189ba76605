# frozen_string_literal: true

require "json"

# Writes the trace of an imagined program, so that a test knows every figure exactly, however busy the machine is.
# Thread 1 is the culprit and thread 2 its victim. Times are in milliseconds.
class ScriptedTrace
  ORIGIN_UNIX_NS = 1_700_000_000_000_000_000
  STACK = [["Object#crunch", "/app/jobs/crunch.rb", 12], ["<main>", "/app/main.rb", 3]].freeze

  # With `ruby: nil` it has no metadata, like a file of the gvl-tracing gem.
  def self.write(path, **options, &script)
    trace = new(**options)
    trace.instance_exec(&script)
    File.write(path, "[\n#{trace.finish.map { |row| JSON.generate(row) }.join(",\n")}\n]\n")
    path
  end

  def initialize(pid: 7, ruby: "3.4.0", timeslice: 100, names: %w[culprit victim], origin: 0, **facts)
    @pid, @now, @rows, @states, @last_id = pid, 0, [], {}, 0
    metadata = {format: 1, ruby_version: ruby, timeslice_ms: timeslice, host: "web-1", root: "/app", **facts}
    metadata[:origin_monotonic_ns] = origin * 1_000_000
    metadata[:origin_unix_ns] = ORIGIN_UNIX_NS + origin * 1_000_000
    row("M", name: "gvl_timeline", args: metadata) if ruby
    names.each.with_index(1) do |name, tid|
      enter(tid, "waiting")
      row("M", tid:, name: "thread_name", args: {name:})
    end
  end

  def pass(milliseconds) = @now += milliseconds

  def enter(tid, state, reason = nil)
    row("E", tid:, ts:) if @states[tid]
    row("B", tid:, ts:, name: @states[tid] = state, **(reason ? {args: {reason:}} : {}))
  end

  # The culprit holds the GVL while the victim wants it; then, after `hand_over`, the victim has a brief turn.
  # `kind: nil` leaves the hold without a sample. `native` is a native stack: a build id, a path and an address each.
  def hold(milliseconds, kind: "ruby", stack: STACK, native: nil, preempted: false, hand_over: 0)
    enter(1, "running")
    enter(2, "wants_gvl")
    enter(1, "gc") if kind == "gc"
    pass(milliseconds)
    enter(1, "running") if kind == "gc"
    row("n", ts:, cat: "native", name: "stack", args: {tid: 1, stack: define(native), kind:, stall_ns: 0}) if native
    sample(kind, stack, milliseconds) if kind
    enter(1, "wants_gvl", "preempted") if preempted
    enter(1, "waiting", "io")
    pass(hand_over)
    enter(2, "running")
    pass(0.01)
    enter(2, "waiting", "io")
  end

  # `renamed` is the name that it gets as it ends.
  def span(name, tid: 1, renamed: nil, **attributes)
    id = @last_id += 1
    row("b", ts:, cat: "span", id2: {local: tid.to_s}, name:, args: {tid:, id:, attributes:})
    yield
    row("e", ts:, cat: "span", id2: {local: tid.to_s}, args: {tid:, id:, name: renamed}.compact)
  end

  def lock(action, tid, id: 1, **args) = row("i", ts:, s: "p", cat: "lock", name: action, args: {tid:, id:, **args})

  # The thread runs for no time, does what the block says, and goes back to waiting.
  def briefly(tid, reason = "io")
    enter(tid, "running")
    yield
    enter(tid, "waiting", reason)
  end

  def lose(count) = row("i", ts:, s: "p", cat: "loss", name: "lost_events", args: {count:})

  def finish
    @states.each_key { |tid| row("E", tid:, ts:) }
    @rows
  end

  private

  def ts = (@now * 1000).round(3)

  def row(ph, **fields) = @rows << {ph:, pid: @pid, **fields}

  def define(stack)
    frames = stack.flat_map do |method, path, line|
      row("M", name: "frame", args: {id: @last_id += 1, method:, path:})
      [@last_id, line]
    end
    row("M", name: "stack", args: {id: @last_id += 1, frames:})
    @last_id
  end

  def sample(kind, stack, milliseconds)
    define(stack)
    interval_ns = (milliseconds * 1e6).round
    row("n", ts:, cat: "sample", id2: {local: "0"}, name: stack[0][0],
      args: {tid: 1, stack: @last_id, kind:, interval_ns:, stall_ns: (kind == "c_call") ? interval_ns : 0})
  end
end
