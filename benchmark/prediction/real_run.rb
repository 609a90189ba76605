# frozen_string_literal: true

require "fileutils"
require "json"
require_relative "servers"

module Bench
  # One real run of a workload. Its traces stay in `folder`, and are used again by a later benchmark.
  class RealRun
    PAUSE = 0.7
    DISTURBED_SHARE = 0.01

    def initialize(workload, change, seconds:, folder:, warm_up: 3)
      @workload, @change, @seconds, @folder, @warm_up = workload, change, seconds, folder, warm_up
      @start_file = File.join(folder, "start")
    end

    def perform
      return self if File.exist?(@start_file)

      discard
      FileUtils.mkdir_p(@folder)
      server = SERVERS.fetch(@workload.server).new
      start = nil
      server.run(@change, @folder) do
        send_load(server, @warm_up)
        sleep PAUSE
        start = now
        send_load(server, @seconds)
      end
      File.write(@start_file, start - origin)
      self
    end

    # What `predict --json` says of the run, without its warm-up.
    def predict(*flags)
      JSON.parse(IO.popen(["gvl-tracing", "predict", *traces, "--from", from, "--json", *flags], &:read), symbolize_names: true)
    end

    # The lines of its trace, without its warm-up.
    def lines = IO.popen(["gvl-tracing", "merge", *traces, "--from", from, "-o", "-"], &:readlines)

    # Whether something else used the machine: the GVL's holders lacked a CPU for a notable part of the time.
    def disturbed?
      report = JSON.parse(IO.popen(["gvl-tracing", "report", *traces, "--from", from, "--json"], &:read))
      report["blame"].sum { |row| row["kinds"].fetch("descheduled", 0) } > DISTURBED_SHARE * report["held_ms"]
    end

    def discard = FileUtils.rm_rf(@folder)

    private

    def from = format("%.3f", File.read(@start_file).to_f - 0.05)

    def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

    def traces = Dir[File.join(@folder, "trace*.json")]

    def origin = traces.map { |path| File.read(path, 4096)[/"origin_monotonic_ns": ?(\d+)/, 1].to_i }.min / 1e9

    def send_load(server, seconds)
      began = now
      @workload.arrivals(seconds, @change).each do |arrival|
        sleep [began + arrival.at - now, 0].max
        server.deliver(arrival)
      end
      server.finish
    end
  end
end
