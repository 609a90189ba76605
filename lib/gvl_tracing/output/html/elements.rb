# frozen_string_literal: true

require_relative "../../report/naming"
require_relative "markup"

module GvlTracing
  module HTML
    # The small pieces that every section is made of. The page's policy forbids `style` attributes, so bars are SVG.
    module Elements
      # Each is also the CSS class of its colour.
      ACTIVITY_LABELS = Naming::PARTS.merge(other: "idle, or another wait", unknown: "unknown").freeze
      # Work first, then waits for other threads, then the rest.
      ACTIVITY_ORDER = %i[running gc gvl lock pool queue io sleep other unknown].freeze

      private

      def tag(name, *children, **attributes) = Markup.element(name, children, attributes)

      # Plain content if there is no `id` to lead to.
      def link(id, *content) = id ? tag(:a, *content, href: "##{id}") : tag(:span, *content)

      def code(text) = text && tag(:code, text)

      def quiet(*content) = tag(:span, *content, class: "quiet")

      def note(*content) = tag(:p, *content, class: "note")

      def section(id, title, lead, *content, count: nil)
        heading = tag(:h2, link(id, title), (tag(:span, count, class: "count") if count))
        tag(:section, tag(:header, heading, tag(:p, lead, class: "lead")), *content, id:)
      end

      def shown_of(shown, total) = ("#{Units.count(shown)} of #{Units.count(total)}" if shown < total)

      def swatch(activity) = tag(:i, class: "swatch #{activity}")

      def legend(activities)
        items = (ACTIVITY_ORDER & activities).map { |activity| tag(:li, swatch(activity), ACTIVITY_LABELS.fetch(activity)) }
        tag(:ul, items, class: "legend")
      end

      # `times` fill the bar from the left, as far as they are a share of `whole`.
      def bar(times, whole)
        drawn = (ACTIVITY_ORDER & times.keys).select { |activity| times.fetch(activity).positive? }
        left = 0.0
        rectangles = drawn.map do |activity|
          time = times.fetch(activity)
          width = 100.0 * time / [whole, 1].max
          x, left = left, left + width
          title = tag(:title, "#{Units.time(time)} #{ACTIVITY_LABELS.fetch(activity)}")
          tag(:rect, title, class: activity.name, x: format("%.2f%%", x), width: format("%.2f%%", width), height: "100%")
        end
        tag(:svg, rectangles, class: "bar", aria_hidden: "true")
      end

      # One line of a breakdown, with whatever explains it below.
      def part_item(part, time, whole, *explanation)
        line = tag(:div, tag(:b, Units.time(time)), quiet(Units.percent(time, whole)), bar({part => time}, whole),
          tag(:span, Naming::PARTS.fetch(part)), class: "part")
        tag(:li, line, *explanation)
      end
    end
  end
end
