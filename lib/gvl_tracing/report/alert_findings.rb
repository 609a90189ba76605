# frozen_string_literal: true

require_relative "../support/units"
require_relative "naming"

module GvlTracing
  # The words for why a flight recorder dumped. A finding has the kind and the advice of the stall's cause.
  class AlertFindings
    EXPLAIN = "`gvl-tracing explain` shows where the time of the slowest spans went."

    # `findings` and `contention_words` are the whole report's.
    def initialize(data, findings, contention_words)
      @data, @findings, @contention_words = data, findings, contention_words
      @naming = Naming.new(data)
    end

    # The finding's kind, parts and advice.
    def for(alert)
      kind, cause, advice = cause_of(alert)
      [kind, [*opening(alert), *main_part(alert), *cause], advice]
    end

    private

    def opening(alert)
      dump = (@data.alerts.size > 1) ? "A dump" : "The dump"
      length = "#{Units.time(alert.duration)}#{" so far" if alert.unfinished}"
      thread = thread_in_report(alert.pid, alert.tid)&.then { |row| @naming.quoted(@naming.thread(row)) } || [alert.tid.to_s]
      ["#{dump} was triggered when thread ", *thread, *activity(alert), " for #{length} (limit #{Units.time(alert.limit)}). "]
    end

    def activity(alert)
      case alert.trigger
      when :hold then [" held the GVL"]
      when :wait then [" waited for the GVL"]
      when :span then [" was in span ", *@naming.quoted(alert.subject.to_s)]
      else [" waited for ", *awaited(alert)]
      end
    end

    def awaited(alert)
      contention = alert.contention or return ["a #{alert.part}"]
      article = {pool: "a connection from the ", require: "another thread's "}.fetch(contention.kind, "the ")
      [article, Naming::Name.new(contention.name, :location)]
    end

    def main_part(alert)
      return [] unless alert.trigger == :span

      doing = alert.contention ? ["waiting for ", *awaited(alert)] : [Naming::PARTS.fetch(alert.part)]
      ["It was ", *doing, " for #{Units.percent(alert.span_parts.fetch(alert.part, 0), alert.span_parts.values.sum)} of that time. "]
    end

    def cause_of(alert)
      contention = alert.contention
      return @contention_words.for_culprit(with_whole_leases(contention)) if contention
      return gvl_holder(alert) if alert.part == :gvl

      code = alert.code
      return [:slow_span, ["It ran mostly in ", *@naming.place(code.site, code.span), "."], EXPLAIN] if code&.site&.location

      [:slow_span, ["No other thread is known to be at fault."], EXPLAIN]
    end

    def gvl_holder(alert)
      row = alert.code or return without_code(alert)
      threads = row.threads.map { |thread| thread_in_report(thread.pid, thread.tid) || thread }
      kind, advice = @findings.diagnose(row.with(threads:), longest_hold: alert.hold_of(row.threads.fetch(0)))
      culprit = @naming.culprit(row)
      culprit << ", which sleeps in #{row.site.system_call}" if row.site.system_call
      culprit << ", mostly by setting off garbage collection" if row.kind == :gc
      parts = ["#{Units.percent(row.caused, alert.data.waited)} of the waiting was caused by ", *culprit, "."]
      parts << " #{no_cpu(alert)}" if alert.descheduled >= Alert::NOTABLE_SHARE * alert.data.waited
      advice = "A C call's line is known only once it returns. Dump again then." if kind == :unknown_code && alert.unfinished
      [kind, parts, advice]
    end

    def without_code(alert)
      return [:descheduled, ["#{no_cpu(alert)} Its code is not at fault."], Findings::MORE_CPU] if alert.descheduled.positive?

      [:unknown_code, ["No holder is known: the GVL was free, events were lost, or the thread is in another Ractor."],
        "Check the machine's load, and the findings that follow."]
    end

    def no_cpu(alert) = "For #{Units.percent(alert.descheduled, alert.data.waited)} of the waiting the holder had no CPU."

    # The stall has only a part of each lease, but a connection's use is known only for the whole lease.
    def with_whole_leases(contention)
      whole = @data.locks.find { |lock| lock.name == contention.name }&.holders || []
      holders = contention.holders.map do |holder|
        same = whole.find { |other| other.span == holder.span && other.site.location == holder.site.location }
        holder.with(used: same&.used || 0, held_with_known_use: same&.held_with_known_use || 0)
      end
      contention.with(holders:)
    end

    def thread_in_report(pid, tid) = @data.threads.find { |row| row.pid == pid && row.tid == tid }
  end
end
