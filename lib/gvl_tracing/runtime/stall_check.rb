# frozen_string_literal: true

require_relative "../support/terminal"

module GvlTracing
  # Runs a block under a watch (ext/gvl_tracing/cruby/hooks/stall_watch.h), and judges its longest stall against a limit.
  class StallCheck
    def initialize(seconds)
      valid = seconds.is_a?(Numeric) && seconds.real? && seconds.positive? && seconds.finite?
      Check.refuse(:seconds, seconds, "a positive number") unless valid
      @limit = (Float(seconds) * 1e9).ceil
      @stall = {longest: 0, blocked: 0, system_call: nil, stack: [], late: false}
    end

    # Returns the block's value. Its exceptions pass through.
    def run(&block)
      raise ArgumentError, "a block is needed, to be checked for stalls" unless block

      Recorder.check_ractor
      Lifecycle.detect_fork
      features = Features.new(Native::FEATURE_THREADS, Native::FEATURE_GC)
      watch = nil #: Native::StallWatch?
      Interrupts.deferred do
        features.take
        watch = Native::StallWatch.start
      end
      Thread.pass # A thread that has yet to run would get the watch's sample requests.
      value = yield
      return value unless watch&.disturbed?

      raise Error, "stalls cannot be measured in a block that starts a Ractor, unless one runs already"
    ensure
      Interrupts.deferred { stop(watch, features) } if features
    end

    def stalled? = @stall[:longest] >= @limit

    def limit_in_words = Units.time(@limit)

    def why_it_stalled
      "Expected the block not to stall the GVL for #{limit_in_words}, but #{Terminal.printable(culprit)} " \
        "kept it for #{length}, in which no other thread could run."
    end

    def why_it_did_not_stall
      "Expected the block to stall the GVL for #{limit_in_words}, " \
        "but its longest stall was #{Units.time(@stall[:longest])}."
    end

    private

    def stop(watch, features)
      @stall = watch.stop if watch
    ensure
      features.give_back
    end

    def length
      longest = Units.time(@stall[:longest])
      return "#{longest} of CPU time" if @stall[:blocked] < @stall[:longest] / 10

      "#{longest} (#{Units.time(@stall[:blocked])} blocked in #{@stall[:system_call] || "the kernel"})"
    end

    def culprit
      return "a C call" if @stall[:stack].empty?

      @stall[:late] ? "code at or before #{place}" : "#{@stall[:stack].dig(0, 0)} at #{place}"
    end

    def place
      roots = Metadata.of_process(0).slice(:root, :stdlib, :tracer)
      own_folder = File.join(UTF8.of(File.dirname(__dir__.to_s)), "")
      in_ruby = @stall[:stack].select { |_, path| path && !path.start_with?(own_folder) }
      _, path, line = in_ruby.find { |_, path| Native.application_path?(path.to_s, roots) } || in_ruby.first
      [path && UTF8.relative(path, Dir.pwd), line&.nonzero?].compact.join(":")
    end
  end
end
