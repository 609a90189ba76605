# frozen_string_literal: true

require_relative "../report/findings"
require_relative "../report/notes"
require_relative "../support/terminal"
require_relative "native_hash"

module GvlTracing
  # A report's data in the shape of `report --json`, where times are in milliseconds.
  module ReportHash
    class << self
      # `top` limits the blame, the spans, the locks and the groups.
      def of(data, top: nil)
        hash = {
          duration_ms: ms(data.duration), complete: data.complete, lost_events: data.lost, waited_ms: ms(data.waited),
          unattributed_ms: ms(data.unattributed), held_ms: ms(data.held), gc_ms: ms(data.gc),
          preemptions: data.preemptions, waiting_now: data.waiting_now, folded: data.folded.map(&:name),
          runs: data.runs.map { |row| run(row) },
          processes: data.processes.map { |row| process(row) }, threads: data.threads.map { |row| thread(row) },
          spans: data.spans.map { |row| span(row) }, blame: data.blame.map { |row| blame(row, data.native) },
          locks: (data.locks.map { |row| lock(row) } if data.locks_recorded? || data.locks.any?), queue: queue(data)
        } #: row
        hash[:triggers] = data.alerts.map { |row| trigger(row) } if data.alerts.any?
        hash[:groups] = data.groups.map { |row| group(row) } if data.by.any?
        data.native&.then { |native| hash[:native] = native.calls.map { |call| NativeHash.call(call) } }
        hash.merge!(hash.slice(:blame, :spans, :locks, :groups, :native).compact.transform_values { |rows| rows.first(top) }) if top
        hash.merge(findings: Findings.new(data).to_a.map { |row| finding(row) }, notes: Notes.new(data).to_a)
      end

      private

      def ms(nanoseconds) = nanoseconds / 1e6

      def identity(thread) = {pid: thread.pid, tid: thread.tid}

      def run(row) = {from_ms: ms(row.began), duration_ms: ms(row.ended - row.began), pids: row.pids}

      def process(row)
        {
          pid: row.pid, ruby_version: row.metadata[:ruby_version], timeslice_ms: row.metadata[:timeslice_ms],
          duration_ms: ms(row.ended - row.began), held_ms: ms(row.held), waited_ms: ms(row.waited)
        }
      end

      def thread(row)
        {
          pid: row.pid, tid: row.tid, name: row.name, waited_ms: ms(row.waited), caused_ms: ms(row.caused),
          states: row.states.transform_values { |slices| distribution(slices) }
        }
      end

      def distribution(slices)
        {
          count: slices.count, total_ms: ms(slices.sum), min_ms: ms(slices.min), avg_ms: ms(slices.avg),
          max_ms: ms(slices.max), p50_ms: ms(slices.p50), p99_ms: ms(slices.p99)
        }
      end

      def span(row)
        {
          name: row.name, count: row.count, total_ms: ms(row.total), running_ms: ms(row.running),
          waited_ms: ms(row.waited), caused_ms: ms(row.caused), gc_ms: ms(row.gc),
          max_ms: ms(row.longest&.duration || 0), stall_ms: ms(row.stall&.duration || 0),
          p50_ms: ms(row.latencies.p50), p99_ms: ms(row.latencies.p99), parts: parts(row.parts),
          queue_ms: (ms(row.queued) if row.queued_count.positive?)
        }
      end

      def parts(times) = times.transform_values { |time| ms(time) }

      def lock(row)
        {
          kind: row.kind.name, name: row.name, count: row.count, waited_ms: ms(row.waited),
          unattributed_ms: ms(row.unattributed), holders: row.holders.map { holder(_1) }, waiters: row.waiters.map { waiter(_1) }
        }
      end

      def holder(row)
        {
          span: row.span, location: row.site.location, caused_ms: ms(row.caused), count: row.count, held_ms: ms(row.held),
          used_ms: (ms(row.used) if row.share_used), thread: row.thread&.then { identity(_1) }, parts: parts(row.doing)
        }
      end

      def waiter(row) = {span: row.span, location: row.site.location, waited_ms: ms(row.waited), count: row.count}

      def queue(data)
        return if data.processes.all? { |process| process.service.served.zero? }

        bottlenecks, row = Bottlenecks.new(data), data.queue
        {
          threads: bottlenecks.server_threads, all_busy: bottlenecks.all_busy_share,
          waited_ms: row && ms(row.waited), unattributed_ms: row && ms(row.unattributed),
          holders: Array(row&.holders).map { {span: _1.span, caused_ms: ms(_1.caused)} },
          waiters: Array(row&.waiters).map { {span: _1.span, waited_ms: ms(_1.waited), count: _1.count} }
        }
      end

      def blame(row, native)
        site = row.site
        hash = {
          span: row.span, location: site.location, method: site.method_name, callee: site.callee, kind: row.kind.name,
          kinds: row.kinds.transform_values { |caused| ms(caused) }, caused_ms: ms(row.caused), estimated: row.estimated,
          noticed_at: site.noticed_at, system_call: site.system_call,
          threads: row.threads.map { |thread| identity(thread) }
        }
        native ? hash.merge(native: NativeHash.stack(native.stack_of(row))) : hash
      end

      def trigger(row)
        culprit = row.culprit&.then { {span: _1.span, location: _1.site.location, method: _1.site.method_name} }
        {
          trigger: row.trigger.name, pid: row.pid, tid: row.tid, subject: row.subject, at_ms: ms(row.began),
          duration_ms: ms(row.duration), limit_ms: ms(row.limit), unfinished: row.unfinished, culprit:
        }
      end

      # Programs print and log a message as it is, so it has no control characters.
      def finding(row) = {kind: row.kind.name, message: Terminal.printable(row.message), advice: row.advice}

      def group(row)
        histogram = row.slices.histogram.map { |bucket| {from_ms: ms(bucket[:from]), count: bucket[:count]} }
        key = row.key.transform_values { |part| key_part(part) }
        distribution(row.slices).merge(key:, per_second: row.rate, histogram:)
      end

      def key_part(part)
        case part
        when ReportData::ThreadRow then identity(part).merge(name: part.name)
        when Array then part.map { |frame| {method: frame.method_name, path: frame.path, line: frame.line} }
        when Symbol then part.name
        else part
        end
      end
    end
  end
end
