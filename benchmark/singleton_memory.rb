# frozen_string_literal: true

# Follows the resident size of two processes that make throwaway singleton classes: one untraced, and one under a
# monitor and a flight recorder. rakelib/always_on.rake runs it.
require "gvl-tracing"
require "tmpdir"
require_relative "../test/support/footprint"
require_relative "limits"

module Bench
  class SingletonMemory
    include Limits

    ADDED_MB = 40
    FLAT_WITHIN_MB = 4
    READINGS = 20

    # Long enough to be sampled. With the rest between jobs, a process uses about a fifth of a core.
    JOB_SECONDS = 0.012
    REST_SECONDS = 0.05

    Job = Struct.new(:payload)

    def initialize(seconds)
      @seconds = seconds
    end

    # Prints the figures, and returns whether they meet the targets.
    def run
      untraced = child { |pipe| churn(pipe) }
      traced = child { |pipe| recording { churn(pipe) } }
      puts "Seconds  Untraced MiB  Traced MiB  Added MiB"
      added = (1..READINGS).map { |number| compare(number, untraced, traced) }
      _, _, third_quarter, last_quarter = added.each_slice(READINGS / 4).map { |quarter| quarter.sum / quarter.size }
      [Process.waitall.all? { |_, status| status.success? },
        judge("Added at most", added.max, ADDED_MB, "MiB", decimals: 1),
        judge("Growth from the third quarter to the last", last_quarter - third_quarter, FLAT_WITHIN_MB, "MiB", decimals: 1)].all?
    end

    private

    def child
      reader, writer = IO.pipe
      fork { yield writer }
      writer.close
      reader
    end

    def compare(number, *pipes)
      untraced, traced = pipes.map { |pipe| Integer(pipe.readline) / 1024.0 }
      puts format("%7.0f  %12.1f  %10.1f  %+9.1f", @seconds * number / READINGS, untraced, traced, traced - untraced)
      traced - untraced
    end

    def recording
      Dir.mktmpdir do |folder|
        monitor = GvlTracing.monitor(interval: 10, &:to_h)
        flight = GvlTracing.flight_recorder(folder, max_files: 1)
        yield
      ensure
        [monitor, flight].compact.each(&:stop)
      end
    end

    # Reports the mean size of each period, since a single reading depends on when the last collection was.
    def churn(pipe)
      Thread.new { loop { sleep 0.001 } } # A waiting thread makes the holder worth sampling.
      began = now
      (1..READINGS).each do |number|
        sizes = [run_job]
        sizes << run_job while now < began + @seconds * number / READINGS
        pipe.puts sizes.sum / sizes.size
      end
    end

    # Returns the resident size afterwards, in KiB.
    def run_job
      job = Job.new("x" * 1_000_000)
      def job.work = (nil until yield)
      deadline = now + JOB_SECONDS
      job.work { now > deadline }
      sleep REST_SECONDS
      Footprint.resident_kb
    end
  end
end

$stdout.sync = true
exit Bench::SingletonMemory.new(Float(ARGV.fetch(0))).run
