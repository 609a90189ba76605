# frozen_string_literal: true

module GvlTracing
  # The parts of `report --json` that `--native` adds.
  module NativeHash
    class << self
      # Innermost first; nil without a sample.
      def stack(stack) = stack&.with_inlines&.map { |one| frame(one) }

      def call(call)
        site, usual = call.site, call.usual_stack
        {
          location: site.location, method: site.method_name, kind: call.kind.name, system_call: site.system_call,
          held_ms: call.held / 1e6, caused_ms: call.caused / 1e6, samples: call.count,
          functions: call.functions.map { |function| frame(function.frame).merge(samples: function.count) },
          stack: stack(usual), stack_samples: usual.count, stack_complete: usual.whole,
          branches: call.repeats.map { |repeat| {times: repeat.times, taken: repeat.branches.map { |one| branch(one) }} }
        }
      end

      private

      def branch(branch) = {from: branch.from, to: branch.to}.transform_values { |one| frame(one.inlines.first || one) }

      def frame(frame)
        {
          symbol: frame.method_name, library: frame.library.path, file: (frame.path unless frame.path.empty?),
          line: (frame.line if frame.line.positive?), address: frame.address, inlined: frame.inlined
        }
      end
    end
  end
end
