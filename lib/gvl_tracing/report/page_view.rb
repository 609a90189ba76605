# frozen_string_literal: true

require_relative "explanation"
require_relative "report_view"

module GvlTracing
  # What the HTML page shows: a ReportView with more rows, and what a terminal has no room for.
  class PageView
    # Outermost frame first. `kind` is that of the hold.
    Stack = Data.define(:span, :frames, :kind, :caused)
    StallRow = Data.define(:duration, :at, :span, :thread, :site)

    THREADS_FOR_A_ROW = 4
    STACKS_FOR_A_ROW = 12
    NOTABLE_STALL = 10_000_000 # Nanoseconds.

    attr_reader :data, :report, :explanation

    # `data` has the slowest instances, and histories. `rows` is the number of rows in each table.
    def initialize(data, rows:)
      @data, @rows = data, rows
      @report = ReportView.new(data, top: rows)
      @explanation = Explanation.new(data)
    end

    # As ReportView#resources: those that the terminal shows by default, and the rest.
    def resources
      @resources ||= begin
        all, count = report.resources, brief.resources.size
        [all.first(count), all.drop(count)]
      end
    end

    def contentions = resources.flatten(1).grep(ContentionView) #: Array[ContentionView]

    # If not, the rows of the blame are only the largest of many small ones.
    def gvl_has_culprits? = brief.blame.rows.any?

    def blame = @blame ||= report.blame

    def spans = @spans ||= report.spans

    def threads = @threads ||= ReportView.new(data, top: THREADS_FOR_A_ROW * @rows).threads

    def slowest = ReportView::Section.new(title: "The slowest", rows: explanation.instances.first(@rows), total: explanation.matched)

    # A stall is in every span that was open, and is listed under the one that lasted longest.
    def stalls
      @stalls ||= begin
        naming = Naming.new(data)
        rows = data.spans.sort_by { |span| -(span.longest&.duration || 0) }.filter_map do |span|
          stall = span.stall
          next unless stall && stall.duration >= NOTABLE_STALL

          StallRow.new(duration: stall.duration, at: stall.at - stall.duration, span: span.name, thread: naming.thread(stall.thread), site: stall.site)
        end
        rows.uniq! { |row| [row.thread, row.at] }
        ReportView::Section.new(title: "Longest stalls", rows: rows.max_by(@rows, &:duration), total: rows.size)
      end
    end

    # The stacks that caused the most waiting. With #caused_by_other_stacks, they add up to all that has a holder.
    def stacks
      @stacks ||= begin
        # Rows share their stacks, and hashing one by its frames is slow.
        profile = data.native&.profile(by_function: true) || data.profile
        same = profile.select { |row| row.caused.positive? }.group_by { |row| [row.span, row.site.stack.object_id, row.kind] }
        rows = same.values.max_by(STACKS_FOR_A_ROW * @rows) { |group| group.sum(&:caused) }.map do |group|
          row = group.fetch(0)
          Stack.new(span: row.span, frames: row.site.stack.reverse, kind: row.kind, caused: group.sum(&:caused))
        end
        ReportView::Section.new(title: "Flame graph", rows:, total: same.size)
      end
    end

    def caused_by_other_stacks = data.profile.sum(&:caused) - stacks.rows.sum(&:caused)

    # Each list that is not whole, as "25 of 2,000 threads".
    def left_out
      sections = {"culprits" => blame, "native calls" => report.native, "spans" => spans, "requests, jobs or other instances" => slowest, "stalls" => stalls,
                  "stacks" => stacks, "threads" => threads}
      locks = contentions.count { |view| data.locks.any? { _1.equal?(view.contention) } }
      [*sections.map { |noun, section| part_of(section.rows.size, section.total, noun) }, part_of(locks, data.locks.size, "locks and pools"),
        part_of(contentions.sum { _1.rows.size }, contentions.sum(&:all_rows), "holders and waiters")].compact
    end

    private

    def part_of(shown, total, noun) = ("#{Units.count(shown)} of #{Units.count(total)} #{noun}" if shown < total)

    def brief = @brief ||= ReportView.new(data)
  end
end
