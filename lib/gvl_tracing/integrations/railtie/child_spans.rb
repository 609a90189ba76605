# frozen_string_literal: true

require_relative "../event_spans"

module GvlTracing
  class Railtie < ::Rails::Railtie
    # A subscriber that turns Active Support's notifications into spans. Of a payload it takes only a query's label and
    # a template's path, since the rest may hold users' data.
    class ChildSpans
      USUAL_EVENTS = %w[sql.active_record render_template.action_view render_partial.action_view
        render_collection.action_view].freeze
      QUERY = "sql.active_record"

      def self.subscribe(events)
        events = USUAL_EVENTS if events == true
        Check.refuse(:child_spans, events, "true, false or an Array") unless events.is_a?(Array)
        events.each { |event| ::ActiveSupport::Notifications.subscribe(event, new) }
      end

      def start(event, _id, payload)
        return unless Spans.wanted?(event)

        Guard.protect("making a span of a notification") do
          EventSpans.current.open(name_of(event, payload), self, payload, query: event == QUERY)
        end
      end

      def finish(_event, _id, payload)
        EventSpans.current.close(self, payload, raised: payload.is_a?(Hash) && payload.key?(:exception))
      end

      private

      def name_of(event, payload)
        if event == QUERY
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
