# frozen_string_literal: true

require_relative "../../support/terminal"

module GvlTracing
  module Export
    # For flame graphs: on each line a stack, outermost first, and the nanoseconds of waiting that it caused.
    class Folded
      def initialize(data)
        @data = data
        @labels = {}
      end

      def encode
        stacks = Sample.all(@data).select { |sample| sample.caused.positive? }.group_by { |sample| path(sample) }
        stacks.map { |path, samples| "#{path} #{samples.sum(&:caused)}\n" }.sort.join
      end

      private

      # The format has no labels, so the span and a collection become frames. The collector's own come below that.
      def path(sample)
        frames = sample.stack.empty? ? sample.frames : [*sample.stack, sample.span_frame].compact
        labels = frames.reverse.map { |frame| @labels[frame] ||= label(frame) }
        native = frames.rindex { |frame| frame.is_a?(NativeFrame) } || -1
        labels.insert(-2 - native, "[GC]") if sample.kind == :gc
        labels.join(";")
      end

      # A semicolon would split the frame, and the format has no way to escape one.
      def label(frame)
        place = " (#{frame.path}#{":#{frame.line}" if frame.line.positive?})" unless frame.path.empty?
        place ||= " (#{frame.library.name})" if frame.is_a?(NativeFrame) && frame.symbol
        Terminal.printable("#{frame.method_name}#{place}").tr(";", ",")
      end
    end
  end
end
