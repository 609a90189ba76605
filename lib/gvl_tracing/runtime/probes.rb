# frozen_string_literal: true

module GvlTracing
  # Keeps the hooks installed while nothing records, so that the USDT probes in them fire.
  module Probes
    class << self
      def list = Native.probes

      def enable
        Recorder.check_ractor
        if list.empty?
          Interrupts.watch
          Warnings.say "USDT probes exist only on Linux, for x86-64 and aarch64"
          return false
        end
        Interrupts.deferred do
          Lifecycle.add(self)
          enable_hooks
        end
        true
      end

      def disable
        Recorder.check_ractor
        Lifecycle.detect_fork
        Lifecycle.remove(self)
        Native.keep_probes(false)
      end

      def before_exit(ending) = nil

      def resume = enable_hooks

      private

      # The thread snapshot needs hooks that are not dormant.
      def enable_hooks
        features = Features.new(Native::FEATURE_THREADS)
        features.take
        Native.keep_probes(true)
      ensure
        features&.give_back
      end
    end
  end
end
