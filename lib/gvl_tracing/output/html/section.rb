# frozen_string_literal: true

require_relative "table"

module GvlTracing
  module HTML
    # One part of the page. A subclass's `markup` is nil when it has nothing to show.
    class Section
      include Elements

      SHORTEST_FOLD = 3 # Frames.

      def initialize(view, addresses, code)
        @view, @addresses, @code = view, addresses, code
      end

      private

      def place(location) = location && code(@code.short(location))

      def span_link(name) = name && link(@addresses.span(name), name)

      def timeline_link(from, to, text) = tag(:a, text, href: "#threads?time=#{from},#{to}", class: "needs-script")

      def labelled(title, *content) = tag(:div, tag(:h3, title), *content)

      def source(location)
        return unless location && @code.with_source?

        excerpt = @code.excerpt(location) or
          return labelled("Source", note("Not found among the Ruby files and templates in the folder where this page was made."))

        lines = excerpt.lines.map do |number, text|
          tag((number == excerpt.line) ? :mark : :span, text.gsub("\t", "  "), data_line: number)
        end
        labelled("Source", tag(:pre, lines, class: "source", tabindex: 0),
          (note("The file was modified after the trace began, so its lines may have moved.") if excerpt.changed))
      end

      # Runs of library frames are folded, except the frame at each end. Native frames are never folded.
      def stack(frames)
        return if frames.empty?

        items = frames.chunk { |frame| frame.is_a?(NativeFrame) ? :native : @code.application?(frame.path) }.map do |own, run|
          items = run.map { |frame| frame_item(frame, own == true) }
          inner = items[1...-1] || []
          next items if own || inner.size < SHORTEST_FOLD

          fold = tag(:details, tag(:summary, "#{inner.size} more frames of libraries"), tag(:ol, inner))
          [items.first, tag(:li, fold), items.last]
        end
        labelled("Stack, innermost call first", tag(:ol, items, class: "stack"))
      end

      def frame_item(frame, own) = tag(:li, tag(:b, frame.method_name), " ", place_of(frame), class: ("own" if own))

      def place_of(frame)
        return frame.library.name if frame.is_a?(NativeFrame) && frame.path.empty?

        "#{@code.short(frame.path)}#{":#{frame.line}" if frame.line.positive?}"
      end
    end
  end
end
