# frozen_string_literal: true

require_relative "section"

module GvlTracing
  module HTML
    # Who made others wait: for the GVL, and for each lock, pool, queue or event loop.
    class BlameSection < Section
      KINDS = {ruby: "Ruby code", c_call: "C call", gc: "GC", blocked: "blocking call", unknown: "not sampled"}.freeze
      GVL_COLUMNS = {"Code" => "name", "In span" => "text", "Doing" => "kind", "Caused" => "number", "Share" => "share"}.freeze
      CONTENTION_COLUMNS = {"Span" => "name", "Where" => "text path", "Meanwhile" => "word", "Time" => "number", "Share" => "share"}.freeze
      WAITER_COLUMNS = {"Who waited" => "name", "Where" => "text path", "Longest wait" => "word", "Time" => "number", "Share" => "share"}.freeze
      THREADS_SHOWN = 5
      VICTIMS_SHOWN = 5

      LEADS = {
        gvl: "Each row is code that held the GVL while other threads were ready to run. Keeping three of them waiting for 10 ms counts as 30 ms.",
        lock: "One thread at a time can have a lock. This code had it while others waited for it.",
        pool: "A pool lends out a fixed number of connections. This code had them while others waited for one.",
        queue: "When all of a server's threads are busy, new work queues. These spans had the threads meanwhile.",
        event_loop: "The fibers of an event loop share one thread. While this code ran, none of the others could."
      }.freeze

      def markup
        major, minor = sections(@view.resources.fetch(0)), sections(@view.resources.fetch(1))
        return if major.empty? && minor.empty?

        fold = tag(:details, tag(:summary, "Smaller waits for locks and pools (#{minor.size})"), minor, class: "minor") if minor.any?
        tag(:div, major, fold, id: "blame")
      end

      private

      def sections(resources) = resources.filter_map { |one| one.is_a?(Symbol) ? gvl : contention(one) }

      def gvl
        blame = @view.blame
        return if blame.rows.empty?

        table = Table.new("gvl", GVL_COLUMNS)
        blame.rows.each_with_index { |row, index| add_culprit(table, @addresses.blame_row(index), row) }
        notes = note(@view.report.blame_notes.join(" "))
        lead, content = LEADS.fetch(:gvl), [table.markup, notes]
        unless @view.gvl_has_culprits?
          lead = "Nothing here shows that the GVL is a problem, so no code is to blame for it."
          content = tag(:details, tag(:summary, "Show what little waiting there was"), content, class: "minor")
        end
        section("gvl", blame.title, lead, content, count: shown_of(blame.rows.size, blame.total))
      end

      def add_culprit(table, id, row)
        line = place(row.location) || quiet(row.site.noticed_at&.then { ["at or before ", place(_1)] } || "line unknown")
        table.add(id, Table.cell(line, tag(:small, row.method_name)), Table.cell(span_link(row.span)),
          Table.cell(row.kinds.map { |kind| KINDS.fetch(kind, kind.name) }.join(" and ")),
          Table.time(row.caused, estimated: row.estimated), share(:gvl, row.caused, @view.data.waited, row.share),
          detail: [source(row.location), stack(row.stack), victims(id), threads(row.threads)])
      end

      def share(part, time, whole, text) = Table.cell(tag(:div, bar({part => time}, whole), tag(:span, text)), value: time)

      def threads(names)
        more = " and #{Units.count(names.size - THREADS_SHOWN)} more" if names.size > THREADS_SHOWN
        labelled("Ran on", tag(:p, names.first(THREADS_SHOWN).join(", "), more))
      end

      def victims(id)
        times = victims_by_culprit[id] or return
        items = times.keys.max_by(VICTIMS_SHOWN) { |index| times.fetch(index) }.map do |index|
          tag(:li, link("slow-#{index + 1}", @view.slowest.rows.fetch(index).row.name), " waited #{Units.time(times.fetch(index))} for this")
        end
        labelled("Its victims among the slowest", tag(:ul, items))
      end

      # For each culprit's id, how long each of the slowest instances waited for it.
      def victims_by_culprit
        @victims_by_culprit ||= @view.slowest.rows.each_with_index.with_object({}) do |(instance, index), found|
          instance.causes.each do |cause|
            id = @addresses.culprit(part: cause.part, span: cause.span, location: cause.location, lock: cause.lock) or next
            (found[id] ||= Hash.new(0))[index] += cause.time
          end
        end
      end

      def contention(view)
        rows = view.rows
        return if rows.empty?

        id, part = @addresses.contention(view), @addresses.part_of(view)
        holders, waiters = rows.each_with_index.partition { |row, _| row.role == "caused" }
        tables = [contention_table(view, id, CONTENTION_COLUMNS, holders), contention_table(view, "#{id}-waiters", WAITER_COLUMNS, waiters)]
        section(id, view.title, LEADS.fetch(part), tables, view.notes.map { note(_1) }, count: shown_of(rows.size, view.all_rows))
      end

      def contention_table(view, id, columns, rows)
        return if rows.empty?

        table = Table.new(id, columns)
        colour = @addresses.part_of(view).then { |part| (part == :event_loop) ? :running : part }
        rows.each do |row, index|
          row_id = @addresses.contention_row(view, index)
          table.add(row_id, Table.cell(row.span || quiet("outside any span")), Table.cell(place(row.location)), Table.cell(row.detail),
            Table.time(row.time), share(colour, row.time, view.total, row.share), detail: contention_detail(view, row, row_id))
        end
        table.markup
      end

      def contention_detail(view, row, id)
        holder = view.rows.first&.then { |worst| worst if worst.role == "caused" && row.role == "waited" }
        culprit = holder && labelled("The worst holder", tag(:p, link(@addresses.contention_row(view, 0), holder.span, " ", place(holder.location))))
        span = labelled("Span", tag(:p, span_link(row.span))) if @addresses.span(row.span)
        detail = [source(row.location), stack(row.site.stack), culprit, victims(id), span].compact
        detail if detail.any?
      end
    end
  end
end
