# frozen_string_literal: true

module GvlTracing
  class Railtie < ::Rails::Railtie
    # A subscriber that turns Active Support's notifications into spans. Of a payload it takes only a query's label and
    # a template's path, since the rest may hold users' data.
    class ChildSpans
      USUAL_EVENTS = %w[sql.active_record render_template.action_view render_partial.action_view
        render_collection.action_view].freeze
      OPEN = :gvl_tracing_child_spans

      def self.subscribe(events)
        events = USUAL_EVENTS if events == true
        Check.refuse(:child_spans, events, "true, false or an Array") unless events.is_a?(Array)
        events.each { |event| ::ActiveSupport::Notifications.subscribe(event, new) }
      end

      def start(event, _id, payload)
        return unless Native.spans_wanted?(event, nil)

        Guard.protect("making a span of a notification") do
          (Thread.current[OPEN] ||= []).push([self, payload, Native.open_span(name_of(event, payload), nil)])
        end
      end

      # Events need not end in the order that they began, and some began before the recording did.
      def finish(_event, _id, payload)
        open = Thread.current[OPEN] or return
        index = open.rindex { |subscriber, started, _| subscriber.equal?(self) && started.equal?(payload) } or return

        Native.close_span(open.delete_at(index).last, payload.is_a?(Hash) && payload.key?(:exception))
      end

      private

      def name_of(event, payload)
        if event == "sql.active_record"
          ["SQL", *payload[:name]].uniq.join(" ")
        elsif event.end_with?(".action_view") && payload[:identifier]
          "render #{UTF8.relative(payload[:identifier].to_s, ::Rails.root.to_s)}"
        else
          event
        end
      end
    end
    private_constant :ChildSpans
  end
end
