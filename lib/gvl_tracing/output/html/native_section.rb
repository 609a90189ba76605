# frozen_string_literal: true

require_relative "section"

module GvlTracing
  module HTML
    # Where inside each long C call, collection or blocked call the time went. Only `--native` gives it rows.
    class NativeSection < Section
      LEAD = "Where in native code the GVL's holder was. Open a row for its hottest functions and its most sampled stack."
      COLUMNS = {"Call" => "name", "Hottest function" => "text", "Samples" => "number", "Held" => "number", "Caused" => "number"}.freeze

      def markup
        calls = @view.report.native
        return if calls.rows.empty?

        table = Table.new("native", COLUMNS)
        calls.rows.each.with_index(1) { |view, number| add_call(table, "native-#{number}", view) }
        section("native", calls.title, LEAD, table.markup, count: shown_of(calls.rows.size, calls.total))
      end

      private

      def add_call(table, id, view)
        call, hottest = view.call, view.functions.fetch(0)
        table.add(id, Table.cell(view.title), Table.cell(code(hottest.frame.name), " ", quiet(hottest.share)),
          Table.cell(Units.count(call.count), value: call.count), Table.time(call.held), Table.time(call.caused),
          detail: [source(call.site.location), functions(view), stack(call.usual_stack.joined), branches(view)])
      end

      def functions(view)
        list("Where its samples were taken", view.functions.map { |function| tag(:li, "#{function.share} ", described(function.frame)) })
      end

      def branches(view)
        items = view.repeats.map do |repeat|
          taken = repeat.branches.map { |from, to| tag(:li, described(from), " -> ", described(to)) }
          (repeat.times > 1) ? tag(:li, "#{repeat.times} times:", tag(:ol, taken, class: "stack")) : taken
        end
        list("Last branches, oldest first", items) if items.any?
      end

      def list(title, items) = labelled(title, tag(:ol, items, class: "stack"))

      def described(frame) = tag(:span, tag(:b, frame.name), " ", frame.location || frame.library)
    end
  end
end
