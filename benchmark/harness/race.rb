# frozen_string_literal: true

require "rbconfig"
require "tmpdir"
require_relative "measurement"
require_relative "round"
require_relative "trace_file"

module Bench
  # Runs one workload under each contender, round after round, each time in a new process.
  class Race
    TRIAL = File.join(__dir__, "trial.rb")
    MEGABYTE = ("x" * 2**20).freeze
    BALLAST_MEGABYTES = 256

    attr_reader :workload, :rounds

    # The contenders that ran in every round.
    attr_reader :contenders

    # Why each of the others did not.
    attr_reader :absences

    def initialize(workload, contenders, setup)
      @workload = workload
      @contenders = contenders
      @setup = setup
      @absences = {}
      @failed = false
    end

    def run(count)
      @rounds = Array.new(count) do |index|
        # The order rotates, so that nobody always runs in the wake of the same neighbour.
        results = contenders.rotate(index).to_h { |name| [name, @setup.obstacle(name) || trial(name)] }
        @absences.merge!(results.select { |_, result| result.is_a?(String) })
        @contenders -= absences.keys
        Round.new(results.except(*absences.keys))
      end
    end

    def failed? = @failed

    private

    # Returns a Measurement, or a String that says why there is none.
    def trial(name)
      Dir.mktmpdir("gvl-timeline-benchmark") do |folder|
        output = workload.output_in(folder)
        result = File.join(folder, "result")
        warm_memory(folder)
        next failure(Process.last_status) unless launch(name, output, result)

        Marshal.load(File.binread(result)).tap { |measured| examine(output, name, measured) if File.file?(output) }
      end
    end

    # A virtual machine may hand its free memory back to the host within seconds, and then pays several times as much
    # to fill the page cache. Without this, a contender's cost would depend on who ran before it.
    def warm_memory(folder)
      path = File.join(folder, "ballast")
      File.open(path, "wb") { |file| BALLAST_MEGABYTES.times { file.syswrite(MEGABYTE) } }
      File.delete(path)
    end

    def launch(name, output, result)
      ruby = [*workload.launcher, RbConfig.ruby, *@setup.ruby_options(name)]
      system(@setup.environment, *ruby, TRIAL, workload.name, workload.scale.to_s, name, output, result, out: :err)
    end

    def failure(status)
      @failed = true
      "its process failed (#{status})"
    end

    def examine(output, name, measurement)
      measurement.file_size = File.size(output)
      return unless CONTENDERS.fetch(name).writes_trace_events?

      measurement.transitions, measurement.lost = TraceFile.count(output)
    end
  end
end
