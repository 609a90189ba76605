# frozen_string_literal: true

module GvlTracing
  module Rack
    # Adds a request's totals so far to its response's Server-Timing header.
    class ServerTiming
      HEADER = "server-timing"

      def initialize(condition)
        valid = condition == true || condition.respond_to?(:call)
        Check.refuse(:server_timing, condition, "true, false or callable") unless valid
        @condition = condition
        GvlTracing.on_span {} # Threads keep their totals only while someone subscribes.
      end

      # Returns new headers, since an application may use one Hash for many responses; or nil to leave them alone.
      def add(headers, request, env)
        Guard.protect("adding Server-Timing") do
          totals = Spans.totals(request.span) if @condition == true || @condition.call(env)
          next unless totals

          key = headers.keys.find { |name| HEADER.casecmp?(name) } || HEADER
          headers.merge(key => [*headers[key], *metrics(totals, request.queue_time)].join(", "))
        end
      end

      private

      def metrics(totals, queue_time)
        times = totals.transform_keys { |name| "gvl-#{name}" }.merge("queue" => queue_time)
        times.filter_map { |name, seconds| format("%s;dur=%.3f", name, seconds * 1000) if seconds }
      end
    end
    private_constant :ServerTiming
  end
end
