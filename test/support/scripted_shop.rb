# frozen_string_literal: true

# A scripted trace with every kind of wait, for a test that includes CommandLine.
module ScriptedShop
  REQUEST = {span_kind: "request", threads: 2}.freeze

  # The hog gets its name only as it ends, and has both the one connection and the lock. The cheap request queues for
  # 100 ms behind it and another, and then waits 30 ms for the GVL, 40 for the lock, 50 for the pool and 20 for I/O.
  def shop(name = "trace.json", locks: true, **options)
    scripted(name, names: %w[first second], locks:, **options) do
      enter(1, "running")
      span("(unrouted request)", renamed: "Reports#show", request_id: "slow-1", queue_time: 0.0, **REQUEST) do
        lock("lease", 1, id: 2, kind: "pool", name: "orders", size: 1) if locks
        enter(1, "waiting", "io")
        briefly(2) do
          span("Other#index", tid: 2, queue_time: 0.0, **REQUEST) { enter(2, "waiting", "io") && pass(100) && enter(2, "running") }
          span("Cheap#index", tid: 2, request_id: "cheap-1", queue_time: 0.1, **REQUEST) do
            enter(2, "wants_gvl")
            hold(30, kind: "c_call")
            briefly(2, "mutex") {}
            lock("wait", 2, kind: "mutex", name: "/app/rates.rb:3", location: "/app/cheap.rb:5") if locks
            pass(40)
            briefly(1) { lock("release", 1, location: "/app/reports.rb:8") if locks }
            briefly(2, "condition") {}
            lock("wait", 2, id: 2, kind: "pool", name: "orders", size: 1) if locks
            pass(50)
            briefly(1) { lock("return", 1, id: 2, location: "/app/reports.rb:2", used_ns: 22_001_000) if locks }
            briefly(2) {}
            pass(20)
            enter(2, "running")
          end
        end
        enter(1, "running")
      end
      enter(1, "waiting", "io")
    end
  end
end
