# frozen_string_literal: true

require_relative "evidence"

module GvlTracing
  # Decides which of the GVL, the locks, the pools, the server's threads and the event loop are problems, and ranks them.
  # docs/report.md states the main rules.
  #
  # Waiting often has another wait behind it: requests queue because the threads are stuck on a pool, whose connections
  # are stuck on a lock. So each passes its waiting on, as far as its holders themselves waited for the next.
  class Bottlenecks
    # `contention` is nil for the GVL. `part` is what waiting for it counts as.
    Bottleneck = Struct.new(:part, :contention, :weight)

    # The order in which waiting is passed on.
    PARTS = %i[queue pool lock gvl].freeze
    PART_OF = {threads: :queue, pool: :pool}.freeze

    SHARE_OF_LATENCY = 1/10r # Less queue time than this is no problem.
    MOST_LOCKS = 3
    OFTEN_BUSY = 1/2r
    BLOCKED_LOOP_SHARE = 1/50r # Of the traced time.

    def initialize(data, evidence = Evidence.new(data))
      @data, @evidence = data, evidence
    end

    # Worst first. A blocked event loop leads, since the waiting of its fibers is in no figure.
    def to_a
      @to_a ||= begin
        ranked = weighed.sort_by.with_index { |bottleneck, index| [-bottleneck.weight, index] }
        event_loop ? [Bottleneck.new(:event_loop, event_loop, 0), *ranked] : ranked
      end
    end

    # Of the time of the processes that serve requests or jobs.
    def all_busy_share
      serving = @data.processes.select { |process| process.service.served.positive? }
      serving.sum { |process| process.service.all_busy }.fdiv([serving.sum(&:duration), 1].max)
    end

    # The most that a process of the server may start, if it says so.
    def server_threads = @data.processes.map { |process| process.service.threads }.max&.nonzero?

    private

    def weighed
      contentions = [queue, *@data.locks.select { |lock| @evidence.matters?(lock.waited) }.first(MOST_LOCKS)].compact
      all = contentions.map { |one| Bottleneck.new(PART_OF.fetch(one.kind, :lock), one, weight_of(one)) }
      all << Bottleneck.new(:gvl, nil, @evidence.caused) if @evidence.problem?
      all.sort_by.with_index { |one, index| [PARTS.index(one.part).to_i, index] }.each { |one| pass_on(one, all) }
    end

    def weight_of(contention) = (contention.kind == :threads) ? contention.caused : contention.waited

    def pass_on(from, all)
      contention = from.contention or return
      weight = from.weight
      PARTS.drop(PARTS.index(from.part).to_i + 1).each do |part|
        receiver = all.select { |one| one.part == part }.max_by(&:weight) or next
        passed = (weight * contention.share_behind(part) * contention.waited / [weight_of(contention), 1].max).floor
        receiver.weight += passed
        from.weight -= passed
      end
    end

    def queue
      return if event_loop

      queue = @data.queue
      return busy_unseen? ? Contention.new(kind: :threads, name: "threads", holders: [], waiters: []) : nil unless queue

      latency = @data.spans.sum { |span| span.queued_count.positive? ? span.queued + span.total : 0 }
      queue if @evidence.matters?(queue.caused) && queue.caused >= SHARE_OF_LATENCY * [latency, queue.waited].max
    end

    def busy_unseen? = !server_threads.nil? && all_busy_share >= OFTEN_BUSY

    def event_loop
      blocked = @data.event_loop
      blocked if blocked && blocked.caused >= [Evidence::LONG_WAIT, BLOCKED_LOOP_SHARE * @evidence.traced].max
    end
  end
end
