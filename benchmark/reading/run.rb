# frozen_string_literal: true

require "open3"
require "rbconfig"

module Bench
  # What one Ruby process cost: CPU seconds, and bytes of peak resident memory.
  Run = Struct.new(:cpu, :memory) do
    def self.command(*arguments) = ruby(File.expand_path("../../exe/gvl-tracing", __dir__), *arguments)

    def self.ruby(*arguments)
      before = Process.times
      ruby = [RbConfig.ruby, "-I#{File.expand_path("../../lib", __dir__)}", "-r#{__dir__}/peak_memory"]
      errors, status = Open3.capture3(*ruby, *arguments).drop(1)
      after = Process.times
      abort errors unless status.success?

      new(after.cutime + after.cstime - before.cutime - before.cstime, Integer(errors[/^VmHWM:\s*(\d+) kB/, 1]) * 1024)
    end
  end
end
