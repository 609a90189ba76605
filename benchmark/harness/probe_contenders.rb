# frozen_string_literal: true

module Bench
  # A hook that does nothing at all: what CRuby charges for having one.
  class EmptyHook < FloorHook
    def start = Floor.start_empty
  end

  # Probes enabled, with no tracer attached and nothing recording.
  class OursDormant < Ours
    def start = GvlTracing.enable_probes

    def stop = GvlTracing.disable_probes
  end

  class OursJmp < Ours
    def start = GvlTracing.start(@output, backend: :jmp)

    def obstacle = GvlTracing.const_get(:Backend).obstacle
  end

  # A way to arm the one probe of probe_loop/probe_loop.c. Each checks that its handler saw the hits that it should.
  class DormantProbe < Ours
    def load_library
      super
      require "probe_loop"
    end

    def start = nil

    def stop = expect_hits(0)

    private

    def expect_hits(count, seen = ProbeLoop.handled) = seen == count || raise("expected #{count} hits, but saw #{seen}")

    def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

    def timed
      started = now
      yield
      now - started
    end
  end

  class FlagProbe < DormantProbe
    def start = ProbeLoop.arm_flag

    def stop = expect_hits(@workload.operations)
  end

  class JumpProbe < FlagProbe
    ARMINGS = 1001

    def obstacle = GvlTracing.const_get(:Backend).obstacle

    def start = ProbeLoop.arm_jump

    # The median for all the patch points of the real tracer, once it has registered with the kernel.
    def arm_time
      native = GvlTracing.const_get(:Native)
      times = Array.new(ARMINGS) do
        timed { native.set_patch_points(true).zero? or raise "patching failed" }.tap { native.set_patch_points(false) }
      end
      times.sort[ARMINGS / 2]
    end
  end

  class KernelProbe < DormantProbe
    EVENT_TYPE = "/sys/bus/event_source/devices/uprobe/type"

    attr_reader :arm_time

    def obstacle
      "attaching a uprobe needs root, and a kernel that has them" unless Process.euid.zero? && File.exist?(EVENT_TYPE)
    end

    def start
      arguments = [Integer(File.read(EVENT_TYPE)), *place_in_file(ProbeLoop.probe_address)]
      @arm_time = timed { @counter = IO.new(ProbeLoop.attach_uprobe(*arguments)) }
    end

    def stop = expect_hits(@workload.operations, @counter.sysread(8).unpack1("Q"))

    private

    def place_in_file(address)
      File.foreach("/proc/self/maps", chomp: true) do |line|
        range, _, offset, _, _, path = line.split(" ", 6)
        from, to = range.split("-").map(&:hex)
        return [path, address - from + offset.hex] if (from...to).cover?(address)
      end
    end
  end

  PROBE_CONTENDERS = {
    "empty_hook" => EmptyHook,
    "ours_dormant" => OursDormant,
    "ours_jmp" => OursJmp,
    "hit_dormant" => DormantProbe,
    "hit_flag" => FlagProbe,
    "hit_jmp" => JumpProbe,
    "hit_uprobe" => KernelProbe
  }.freeze
end
