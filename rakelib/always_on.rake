# frozen_string_literal: true

namespace :always_on do
  desc "Follow memory for DURATION seconds (600) of ever-new threads and span names, under a monitor and a flight recorder"
  task(memory: :compile) { ruby "-Ilib", "benchmark/always_on.rb", "memory", ENV.fetch("DURATION", "600") }

  desc "Follow the resident size for DURATION seconds (600) of throwaway singleton classes, untraced and under a monitor and a flight recorder"
  task(singletons: :compile) { ruby "-Ilib", "benchmark/singleton_memory.rb", ENV.fetch("DURATION", "600") }

  desc "Measure the gem's threads' CPU beside busy threads with deep stacks, for DURATION seconds (60)"
  task(busy: :compile) { ruby "--yjit", "-Ilib", "benchmark/always_on.rb", "busy", ENV.fetch("DURATION", "60") }

  desc "Measure an idle process's CPU under a monitor and a flight recorder, for DURATION seconds (60), and again with the listener"
  task(idle: :compile) { ruby "-Ilib", "benchmark/always_on.rb", "idle", ENV.fetch("DURATION", "60") }
end
