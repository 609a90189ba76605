# frozen_string_literal: true

require_relative "../../report/history"
require_relative "elements"

module GvlTracing
  module HTML
    # The timelines that the script draws: an element for each, and their data.
    #
    # A segment is [gap before it, length, label, activity] if it is exact, and otherwise [gap, length, label, number of
    # slices, activity, percent, activity, percent...]. Times are nanoseconds. A label is [span, location, address].
    class Lanes
      include Elements

      QUEUE = History::ACTIVITIES.index(:queue).to_i
      # Whose blame a segment's location is in.
      BLAMED_FOR = {running: :gvl, gvl: :gvl, lock: :lock, pool: :pool}.freeze

      def initialize(addresses)
        @addresses = addresses
        @lanes, @labels, @activities = [], {}, Set.new
      end

      # Of History::ACTIVITIES, those that some thread's lane has.
      def activities = @activities.map { |index| History::ACTIVITIES.fetch(index) }

      def of_thread(row)
        segments = row.history&.segments or return quiet("not kept")
        segments.each { |segment| segment.times.each_with_index { |time, index| @activities << index if time.positive? } }
        add(name: row.name, process: row.process_number, thread: true, segments: encode(segments, 0))
      end

      def of_instance(row, from, to)
        queued = (row.at > from) ? [[from, row.at - from, label(nil, nil, nil), QUEUE]] : []
        segments = queued + encode(row.history&.segments || [], queued.empty? ? 0 : row.at)
        tag(:div, add(name: row.name, process: row.process_number, from:, to:, segments:), class: "own-timeline needs-script")
      end

      def to_h
        labels = @labels.keys.map do |span, location, part|
          address = @addresses.culprit(part:, span:, location:) if location && part
          [span && Markup.readable(span), location && Markup.readable(location), address]
        end
        {lanes: @lanes, labels:, activities: History::ACTIVITIES.map { |name| [name, ACTIVITY_LABELS.fetch(name)] },
         order: ACTIVITY_ORDER.map { |name| History::ACTIVITIES.index(name) }}
      end

      private

      def add(name:, **lane)
        @lanes << {name: Markup.readable(name), **lane}
        tag(:canvas, data_lane: @lanes.size - 1, tabindex: 0, role: "img", aria_label: "Timeline of #{name}")
      end

      def encode(segments, previous)
        segments.map do |segment|
          length, gap = segment.to - segment.from, segment.from - previous
          previous = segment.to
          only = segment.times.index(length)
          next [gap, length, label(segment.span, segment.location, BLAMED_FOR[History::ACTIVITIES.fetch(only)]), only] if only

          fields = [gap, length, label(segment.span, nil, nil), segment.slices]
          segment.times.each_with_index { |time, index| fields.push(index, (100.0 * time / length).round) if time.positive? }
          fields
        end
      end

      def label(span, location, part) = @labels[[span, location, (part if location)]] ||= @labels.size
    end
  end
end
