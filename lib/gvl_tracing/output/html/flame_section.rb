# frozen_string_literal: true

require_relative "section"

module GvlTracing
  module HTML
    # The flame graph of the waiting that each stack caused. The script draws it from #to_h.
    class FlameSection < Section
      LEAD = "The code that held the GVL while others waited. Each box was called by the one above it, and its width is the " \
        "waiting that it caused. Click a box to zoom in."
      LEAVES = {gc: "garbage collection", descheduled: "no CPU to run on"}.freeze

      def markup
        stacks = @view.stacks
        return if stacks.rows.empty?

        section("flame", stacks.title, LEAD, tag(:div, id: "flame-graph", class: "needs-script"),
          tag(:noscript, note("The flame graph needs scripts.")),
          count: shown_of(stacks.rows.size, stacks.total)&.then { "#{_1} stacks" })
      end

      # A box is [label, place, CSS class, address]. A stack is [nanoseconds, box, box...], outermost first.
      def to_h
        @boxes, @boxes_of_frames = {}, {}.compare_by_identity
        stacks = @view.stacks.rows.map { |stack| [stack.caused, *boxes(stack)] }
        rest = @view.caused_by_other_stacks
        stacks << [rest, box("smaller stacks, left out", "", "plain")] if rest.positive?
        {stacks:, boxes: @boxes.keys.map { |label, place, *others| [Markup.readable(label), Markup.readable(place), *others] }}
      end

      private

      def boxes(stack)
        span = box(stack.span || "outside any span", "", "span", @addresses.span(stack.span))
        return [span, box(LEAVES.fetch(:descheduled), "", "plain")] if stack.kind == :descheduled # Its code is not at fault.

        frames = stack.frames.map { |frame| @boxes_of_frames[frame] ||= frame_box(frame) }
        leaf = LEAVES[stack.kind] || ("not sampled" if frames.empty?)
        style = (stack.kind == :gc) ? "collection" : "plain"
        frames.insert(stack.frames.index { |frame| frame.is_a?(NativeFrame) } || -1, box(leaf, "", style)) if leaf
        [span, *frames]
      end

      def frame_box(frame)
        return box(frame.method_name, frame.library.name, "library") if frame.is_a?(NativeFrame)
        return box(frame.method_name, place_of(frame), "library") unless @code.application?(frame.path)

        box(frame.method_name, place_of(frame), "own", @addresses.culprit(part: :gvl, span: nil, location: place_of(frame)))
      end

      def box(label, place, style, address = nil) = @boxes[[label, place, style, address]] ||= @boxes.size
    end
  end
end
