# frozen_string_literal: true

module GvlTracing
  class Report
    # What to do about each kind of holder. It depends on the Ruby that was traced, not on the one that reads.
    class Advice
      SHORT_TIMESLICE_MS = 20

      # `metadata` is the traced process's, and empty for another tool's file.
      def initialize(metadata)
        @series = metadata[:ruby_version].to_s.match(/\A(\d+)\.(\d+)/)&.captures&.map(&:to_i)
        @timeslice_ms = metadata[:timeslice_ms]
      end

      def preempted_ruby = "#{shorter_turns} For throughput, make that code faster or move it to another process."

      def ruby = "Its holds end before a timeslice does. Make that code faster, or run fewer threads in more processes."

      def c_call
        "Ruby cannot interrupt a C call, so no timeslice or priority helps. Give it smaller pieces, or move it to another process."
      end

      def gc = "Allocate fewer objects there. A larger heap (the RUBY_GC_HEAP_* variables) makes collections rarer."

      def unknown_code
        return "This file has no stacks. Record with `gvl-tracing run -- COMMAND` to see the lines." unless @series
        return "Ruby 3.2 lets a holder be sampled only as its timeslice ends. Use 3.3 or later, or narrow it down with GvlTracing.span." unless from?(3, 3)

        "Stacks were off, the holds were too brief to sample, or this part of the trace ends inside one. " \
          "Leave `stacks: true`, and narrow it down with GvlTracing.span."
      end

      private

      def from?(*series) = ((@series <=> series) || -1) >= 0

      def shorter_turns
        if !from?(3, 3)
          "Shorten its turns with Thread.pass in that loop; Ruby 3.2 ignores RUBY_THREAD_TIMESLICE and low priorities."
        elsif !from?(3, 4)
          "Shorten its turns with Thread.current.priority = -3; Ruby 3.3 ignores RUBY_THREAD_TIMESLICE."
        elsif @timeslice_ms.is_a?(Integer) && @timeslice_ms <= SHORT_TIMESLICE_MS
          "The timeslice is down to #{@timeslice_ms} ms already."
        else
          "Shorten its turns: start Ruby with RUBY_THREAD_TIMESLICE=10, or give that thread priority -3."
        end
      end
    end
    private_constant :Advice
  end
end
