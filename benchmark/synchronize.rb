# frozen_string_literal: true

# What a recording adds to a lock that nobody waits for. Traced and untraced rounds take turns in one process.
#
#   bin/setup && bin/with-ruby any ruby -I lib benchmark/synchronize.rb

require "gvl-tracing"
require "monitor"

module Bench
  class Synchronize
    ROUNDS = 41
    CALLS = 300_000

    def run
      puts "#{RUBY_DESCRIPTION}. CPU time of the calling thread; medians of #{ROUNDS} rounds.", ""
      puts "| Lock | Untraced, ns | Traced, ns | Ratio (target: at most 1.05) |", "|---|--:|--:|--:|"
      [Mutex.new, Monitor.new].each { |lock| compare(lock) }
    end

    private

    def compare(lock)
      rounds = Array.new(ROUNDS) { [time(lock), GvlTracing.start(File::NULL) { time(lock) }] }
      untraced, traced = rounds.transpose.map { |times| median(times) }
      puts format("| %s | %.1f | %.1f | %.3f |", lock.class, untraced, traced, median(rounds.map { |off, on| on / off }))
    end

    def time(lock)
      began = cpu_now
      CALLS.times { lock.synchronize { 1 } }
      (cpu_now - began).fdiv(CALLS)
    end

    def cpu_now = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :nanosecond)

    def median(values) = values.sort[values.size / 2]
  end
end

Bench::Synchronize.new.run
