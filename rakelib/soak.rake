# frozen_string_literal: true

def soak(seed, seconds)
  require_relative "../test/soak/soak"
  puts Soak.new(seed:, seconds:).run
rescue Soak::Failure => failure
  abort failure.message
end

desc "Mix threads, GC, forks and restarts for DURATION seconds (60) under SEED, checking every file and for leaks"
task(soak: :compile) { soak(Integer(ENV.fetch("SEED") { rand(100_000) }), Float(ENV.fetch("DURATION", 60))) }

task("soak:short" => :compile) { soak(Integer(ENV.fetch("SEED", 1)), 15) }
task "test:heavy" => "soak:short"
