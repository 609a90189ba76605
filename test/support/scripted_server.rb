# frozen_string_literal: true

require_relative "scripted_trace"

# Requests for a ScriptedTrace whose threads never get in one another's way, so that its figures follow from the script.
module ScriptedServer
  # One request on `tid`. A step is [:run, ms], [:io, ms], or a Proc.
  def serve(name, *steps, tid: 1, **attributes)
    enter(tid, "running")
    span(name, tid:, **{span_kind: "request", queue_time: 0, threads: 1, **attributes}.compact) do
      steps.each { |step| step.is_a?(Proc) ? step.call : take(tid, *step) }
    end
    enter(tid, "waiting", "queue")
  end

  # Pairs of requests that arrive together each second, of which the second queues for the only thread.
  def serve_pairs(count, *steps, name: "page", **attributes)
    length = steps.grep(Array).sum(&:last)
    count.times do
      pass 1000 - 2 * length
      serve(name, *steps, **attributes)
      serve(name, *steps, queue_time: length / 1000.0, **attributes)
    end
    pass 1
  end

  def take(tid, kind, milliseconds)
    enter(tid, "waiting", "io") if kind == :io
    pass milliseconds
    enter(tid, "running") if kind == :io
  end
end

ScriptedTrace.include(ScriptedServer)
