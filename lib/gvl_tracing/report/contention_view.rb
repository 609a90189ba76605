# frozen_string_literal: true

require_relative "../support/units"
require_relative "naming"

module GvlTracing
  # What a report shows of the waiting for one lock, pool, queue or event loop.
  class ContentionView
    # `role` says whether the span made others wait, or waited.
    Row = Data.define(:time, :share, :role, :span, :location, :detail, :site)

    HOLDERS = 3
    WAITERS = 2
    NEGLIGIBLE_SHARE = 1/100r

    attr_reader :contention

    # `top` is the number of holders, and of waiters.
    def initialize(contention, naming, top: nil)
      @contention, @naming, @top = contention, naming, top
    end

    def title
      waited = Units.time(@contention.waited)
      case @contention.kind
      when :threads then "Who kept the threads busy (#{waited} in the queue)"
      when :event_loop then "Who blocked the event loop"
      when :pool then "Who had the connections of the #{@contention.name} (#{waits})"
      when :require then "Who was loading a file that others required (#{waits})"
      else "Who held the #{@contention.name} (#{waits})"
      end
    end

    def rows
      holders = @contention.holders.first(@top || HOLDERS).map { holder_row(_1) }
      waiters = @contention.waiters.first(@top || WAITERS).map { row(_1.waited, "waited", _1, "up to #{Units.time(_1.longest)}") }
      (holders + waiters).select { |row| @top || row.time >= NEGLIGIBLE_SHARE * total }
    end

    def notes
      return [] if @contention.unattributed < NEGLIGIBLE_SHARE * total

      cause = (@contention.kind == :threads) ? "passed while a thread was free, and is nobody's" : "had no known holder"
      ["#{Units.percent(@contention.unattributed, total)} of the waiting #{cause}."]
    end

    # What a row's share is of.
    def total = [@contention.waited, @contention.caused].max

    # Counts those that #rows leaves out too.
    def all_rows = @contention.holders.size + @contention.waiters.size

    private

    def waits = "#{Units.time(@contention.waited)} in #{Units.counted(@contention.count, "wait")}"

    def row(time, role, source, detail)
      Row.new(time:, share: Units.percent(time, total), role:, span: source.span, location: source.site.location, detail:,
        site: source.site)
    end

    def holder_row(holder)
      row = row(holder.caused, "caused", holder, detail(holder))
      holder.thread&.then { |thread| row.with(span: "(thread #{@naming.thread(thread)})") } || row
    end

    def detail(holder)
      return holder.site.method_name if @contention.kind == :event_loop

      holder.share_used&.then { |share| "#{Units.percent(share, 1)} in statements" } ||
        holder.main_part&.then { |part| "#{Units.percent(holder.share_of(part), 1)} #{Naming::PARTS.fetch(part)}" }
    end
  end
end
