# frozen_string_literal: true

module Bench
  # Keeps the collector busy, to show what watching it costs.
  class Allocation < Workload
    KEPT = 10_000

    def description
      "One thread builds #{records} small hashes with a string each, and keeps the last #{KEPT}." \
        "#{" Ours runs with `gc: false`." if gc_hooks_slow_allocation?}"
    end

    def start_options = gc_hooks_slow_allocation? ? {gc: false} : {}

    def run
      kept = Array.new(KEPT)
      records.times { |id| kept[id % KEPT] = {id: id, name: "record #{id}"} }
    end

    def targets = [close_to_floor, nothing_lost]

    private

    def records = scaled(500_000)

    # On Ruby 3.2, any GC hook sends every allocation down a slow path.
    def gc_hooks_slow_allocation? = RUBY_VERSION.start_with?("3.2.")
  end
end
