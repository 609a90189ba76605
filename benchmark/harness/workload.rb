# frozen_string_literal: true

require_relative "contenders"
require_relative "target"

module Bench
  # A fixed amount of work, and the targets that it is judged by.
  #
  # To add one, put a subclass in workloads/, named after its file, with `description`, `run`
  # (the part that is timed) and `targets`.
  class Workload
    FOLDER = File.expand_path("../workloads", __dir__)

    def self.names = Dir.glob("*.rb", base: FOLDER).map { |file| File.basename(file, ".rb") }

    def self.build(name, scale)
      require File.join(FOLDER, name)
      Bench.const_get(name.split("_").map(&:capitalize).join).new(name, scale)
    end

    attr_reader :name, :scale

    def initialize(name, scale)
      @name = name
      @scale = scale
    end

    def contenders = %w[untraced floor ours gvl-tracing vernier gvltools]

    # Keys of Table::COLUMNS.
    def columns = %i[wall cpu slowdown stop memory file lost]

    # How many times the work does the thing whose cost is wanted, for the columns in nanoseconds.
    def operations = nil

    def rounds(requested) = requested

    # Methods of GvlTracing that the work calls.
    def needs = []

    # Options for our GvlTracing.start.
    def start_options = {}

    def output_in(folder) = File.join(folder, "trace.json")

    # For work that runs in a process of its own making: its Measurement, in place of timing `run`.
    def measure_elsewhere(contender) = nil

    # What goes before `ruby` on the command line.
    def launcher = []

    # Why this machine cannot run the workload, or nil if it can.
    def obstacle = nil

    private

    def scaled(count) = (count * scale).ceil

    def target(...) = Target.new(...)

    def close_to_floor
      target("Wall time, ours / floor", at_most: 1.02) { |round| round.ratio(:wall, "ours", "floor") }
    end

    def nothing_lost
      target("Events lost, in the worst round", at_most: 0, judge: :max) { |round| round["ours"].lost }
    end
  end
end
