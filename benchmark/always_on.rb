# frozen_string_literal: true

# What a monitor and a flight recorder cost a process over time. rakelib/always_on.rake runs it.
require "gvl-tracing"
require "tmpdir"
require_relative "../test/soak/allocator"
require_relative "../test/support/footprint"
require_relative "limits"

module Bench
  # Each measurement prints its figures, and returns whether they meet the target.
  class AlwaysOn
    include Limits

    # The ring, the window, one frozen window, and room for the monitor's tables and its reports.
    MEMORY_BOUND_MB = 16 + 16 + 16 + 48
    FLAT_WITHIN_MB = 8
    IDLE_PERCENT = 0.02
    BUSY_PERCENT = 0.25
    READINGS = 20

    def initialize(seconds)
      @seconds = seconds
      @serial = 0
    end

    # The resident size also counts what malloc has freed and kept, so flatness is judged by what is allocated.
    def memory
      churn(@seconds / READINGS)
      base = megabytes
      resident, allocated = recording { Array.new(READINGS) { |index| growth_after_churn(base, index) } }.transpose
      _, second_quarter, _, last_quarter = allocated.each_slice(READINGS / 4).map(&:max)
      puts "#{@serial} threads, each with a new name and new span names"
      [judge("Resident growth over an untraced process", resident.max, MEMORY_BOUND_MB, "MiB"),
        judge("Allocated growth from the second quarter to the last", last_quarter - second_quarter, FLAT_WITHIN_MB, "MiB")].all?
    end

    def idle
      sleepers = Array.new(16) { Thread.new { sleep } }
      recording do
        sleep 1
        judge("CPU, monitor and flight recorder", idle_percent, IDLE_PERCENT, "% of a core").tap do
          listener = GvlTracing.listen
          puts format("CPU, with the listener too: %.3f %% of a core", idle_percent)
          listener.stop
        end
      end
    ensure
      sleepers&.each(&:kill)
    end

    # Ruby's timer thread runs with or without a recording, and shows what waking 100 times a second costs.
    def busy
      untraced = percent_beside_busy_threads
      puts format("Ruby's timer thread's share of CPU: %.3f %%", untraced)
      percent = recording(dump_on: {wait: 10}) { percent_beside_busy_threads } - untraced
      judge("The gem's threads' share of CPU, beside 5 busy ones 150 frames deep", percent, BUSY_PERCENT, "%")
    end

    private

    def percent_beside_busy_threads
      cpu_before, deadline = cpu_time, now + @seconds
      computed = Array.new(5) { Thread.new { compute_until(deadline, depth: 150) } }.sum(&:value)
      100 * (1 - computed / (cpu_time - cpu_before))
    end

    def cpu_time = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)

    # Returns the thread's CPU time.
    def compute_until(deadline, depth:)
      return compute_until(deadline, depth: depth - 1) if depth.positive?

      1000.times { |number| number * number } while now < deadline
      Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
    end

    def megabytes = [Footprint.take.resident_kb, Allocator.allocated_kb].map { |kb| kb / 1024.0 }

    def growth_after_churn(base, index)
      churn(@seconds / READINGS)
      growth = megabytes.zip(base).map { |now, before| now - before }
      puts format("%5.0f s  %+6.1f MiB resident  %+6.1f MiB allocated", @seconds * (index + 1) / READINGS, *growth)
      growth
    end

    def recording(dump_on: {wait: 1, hold: 0.001, span: 30})
      Dir.mktmpdir do |folder|
        ENV["GVL_TRACING_SOCKET_DIR"] = folder
        monitor = GvlTracing.monitor(interval: 10, &:to_h)
        flight = GvlTracing.flight_recorder(folder, max_files: 1, dump_on:)
        yield
      ensure
        [monitor, flight].compact.each(&:stop)
      end
    end

    def churn(seconds)
      deadline = now + seconds
      Array.new(8) { Thread.new(@serial += 1) { |serial| work(serial) } }.each(&:join) while now < deadline
    end

    def work(serial)
      Thread.current.name = "worker #{serial}"
      4.times do |step|
        GvlTracing.span("job #{serial}.#{step}", attributes: {serial:}) do
          Array.new(500) { |number| number.to_s }.sort!
          sleep 0.0005
        end
      end
    end

    def idle_percent
      cpu_before, began = cpu_time, now
      sleep @seconds
      100 * (cpu_time - cpu_before) / (now - began)
    end
  end
end

$stdout.sync = true
exit Bench::AlwaysOn.new(Float(ARGV.fetch(1))).public_send(ARGV.fetch(0))
