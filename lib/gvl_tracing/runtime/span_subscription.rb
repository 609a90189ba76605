# frozen_string_literal: true

module GvlTracing
  # One GvlTracing.on_span. While any is active, the hooks keep each thread's totals.
  class SpanSubscription
    @active = []
    @publishing = ObjectSpace::WeakMap.new # A fiber may be abandoned inside a callback.

    class << self
      attr_reader :active

      # The extension calls this as a span ends. A span inside a callback is not published, or it would never end.
      def publish(span, id)
        fiber = Fiber.current
        return if @publishing[fiber]

        begin
          @publishing[fiber] = true
          active.dup.each { |subscription| subscription.deliver(span, id) }
        ensure
          @publishing[fiber] = false
        end
      end
    end

    def initialize(callback)
      @callback = callback
      @features = Features.new(Native::FEATURE_THREADS, Native::FEATURE_GC, Native::FEATURE_COUNTERS)
      @last_id_before = 0
      @warned = false
    end

    def start
      Recorder.check_ractor
      Interrupts.deferred do
        Lifecycle.add(self)
        take_counters
        SpanSubscription.active.push(self)
      end
      self
    end

    def stop
      Lifecycle.detect_fork
      Interrupts.deferred do
        next unless SpanSubscription.active.delete(self)

        Lifecycle.remove(self)
        @features.give_back
      end
    end

    def deliver(span, id)
      @callback.call(span) if id > @last_id_before
    rescue Own[] => error
      Guard.warn_of("an on_span callback", error) unless @warned
      @warned = true
    end

    def before_exit(ending) = nil

    def resume = (take_counters unless @features.taken?)

    private

    def take_counters
      Native.span_publisher = SpanSubscription
      @features.take
      @last_id_before = Native.last_span_id
    end
  end
end
