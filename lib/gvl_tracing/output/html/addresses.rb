# frozen_string_literal: true

module GvlTracing
  module HTML
    # The ids of the page's rows, so that one section can link to another's. A search gives nil for a row that the page
    # does not have.
    class Addresses
      PART_OF_KIND = {threads: :queue, pool: :pool, event_loop: :event_loop}.freeze
      Culprit = Data.define(:id, :part, :lock, :span, :location)

      def initialize(view)
        @contentions = view.contentions
        @spans = view.spans.rows.each_with_index.to_h { |row, index| [row.name, "span-#{index + 1}"] }
        of_gvl = view.blame.rows.each_with_index.map do |row, index|
          Culprit.new(id: blame_row(index), part: :gvl, lock: nil, span: row.span, location: row.location)
        end
        @culprits = of_gvl + @contentions.flat_map { |contention| holders(contention) }
      end

      def blame_row(index) = "culprit-#{index + 1}"

      def contention(view) = "wait-#{@contentions.index(view).to_i + 1}"

      def contention_row(view, index) = "#{contention(view)}-#{index + 1}"

      def span(name) = @spans[name]

      # The section on the worst resource whose waits count as `part`.
      def resource(part)
        return "gvl" if part == :gvl

        @contentions.find { |view| part_of(view) == part }&.then { |view| contention(view) }
      end

      # The worst row that matches; a nil `lock` matches any. A line is found under another span too.
      def culprit(part:, span:, location:, lock: nil)
        rows = @culprits.select { |row| row.part == part && (lock.nil? || row.lock == lock) }
        same_line = rows.select { |row| row.location == location }
        found = same_line.find { |row| row.span == span } || (same_line.first if location)
        found ||= rows.find { |row| row.span == span } if span && !location
        found&.id
      end

      # The rows of the code that ran in the span.
      def culprits_in(span) = @culprits.select { |row| row.span == span }

      def part_of(view) = PART_OF_KIND.fetch(view.contention.kind, :lock)

      private

      def holders(view)
        view.rows.each_with_index.filter_map do |row, index|
          next unless row.role == "caused"

          Culprit.new(id: contention_row(view, index), part: part_of(view), lock: view.contention.name, span: row.span, location: row.location)
        end
      end
    end
  end
end
