# frozen_string_literal: true

module Bench
  CHECKOUT = File.expand_path("../..", __dir__)

  # A way to run a workload. Each trial makes one, in a process of its own.
  class Contender
    # The gem to install from RubyGems, if any.
    def self.peer = nil

    # Whether the output has a "B" row for each transition, one row a line.
    def self.writes_trace_events? = false

    def initialize(workload, output)
      @workload = workload
      @output = output
    end

    def load_library = nil

    # Raises if `load_library` found the wrong one.
    def verify = nil

    # Why this contender cannot run the workload, or nil if it can.
    def obstacle = nil

    def start = nil

    def stop = nil

    # The seconds that it takes to switch a probe on, where that is measured.
    def arm_time = nil
  end

  # The cheapest possible hook: see floor/floor.c.
  class FloorHook < Contender
    def load_library = require("floor")

    def start = Floor.start

    def stop = Floor.stop
  end

  # Two gems answer to the same `require`, so check where the code came from.
  class EitherGvlTracing < Contender
    def self.writes_trace_events? = true

    def load_library = require("gvl-tracing")

    def verify
      source = File.realpath(GvlTracing.method(:start).source_location.first)
      raise "expected GvlTracing from #{home}, but got #{source}" unless source.start_with?(File.realpath(home))
    end

    def stop = GvlTracing.stop
  end

  class Ours < EitherGvlTracing
    def obstacle
      missing = needs.find { |method| !GvlTracing.respond_to?(method) }
      "this checkout has no GvlTracing.#{missing}" if missing
    end

    def start = GvlTracing.start(@output, **@workload.start_options)

    private

    def home = File.join(CHECKOUT, "lib")

    def needs = @workload.needs
  end

  # Required, but not recording.
  class OursLoaded < Ours
    def start = nil

    def stop = nil
  end

  class OursMonitor < Ours
    def start = @monitor = GvlTracing.monitor(interval: 10) {}

    def stop = @monitor.stop

    private

    def needs = [*super, :monitor]
  end

  class OursListen < Ours
    def start = @listener = GvlTracing.listen

    def stop = @listener.stop
  end

  class OursFlight < OursMonitor
    def start
      super
      @flight = GvlTracing.flight_recorder(File.dirname(@output))
    end

    def stop
      @flight.stop
      super
    end

    private

    def needs = [*super, :flight_recorder]
  end

  class GvlTracingGem < EitherGvlTracing
    def self.peer = "gvl-tracing"

    def start = GvlTracing.start(@output)

    private

    def home = Gem.loaded_specs.fetch("gvl-tracing").full_gem_path
  end

  # With its defaults, so it samples stacks too. It writes its file in `stop`.
  class VernierGem < Contender
    def self.peer = "vernier"

    def load_library = require("vernier")

    def start = Vernier.start_profile(out: @output)

    def stop = Vernier.stop_profile
  end

  # With all its timers on. It keeps counters, and writes no file.
  class GvlToolsGem < Contender
    def self.peer = "gvltools"

    def load_library = require("gvltools")

    def start
      timers.each(&:enable)
      raise "gvltools is running without its extension" unless timers.all?(&:enabled?)
    end

    def stop = timers.each(&:disable)

    private

    def timers = [GVLTools::GlobalTimer, GVLTools::LocalTimer, GVLTools::WaitingThreads]
  end

  require_relative "probe_contenders"

  CONTENDERS = {
    "untraced" => Contender,
    "floor" => FloorHook,
    "ours" => Ours,
    "ours_monitor" => OursMonitor,
    "ours_listen" => OursListen,
    "ours_flight" => OursFlight,
    "ours_loaded" => OursLoaded,
    "gvl-tracing" => GvlTracingGem,
    "vernier" => VernierGem,
    "gvltools" => GvlToolsGem,
    **PROBE_CONTENDERS
  }.freeze
end
