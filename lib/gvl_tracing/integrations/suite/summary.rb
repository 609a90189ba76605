# frozen_string_literal: true

require "json"

require_relative "../../traces/output_file"
require_relative "../../support/units"

module GvlTracing
  class Suite
    # Writes a run's ranking as JSON, and its top to the terminal.
    class Summary
      SHOWN = 5

      # Ruby 3.2 can be sampled only while another thread waits, so a lone hog shows only in its running time.
      SEES_EVERY_STALL = Metadata.samples_without_waiters?

      def initialize(ranking)
        @ranking = ranking.to_h
      end

      # Printing comes first, since the file may not be writable.
      def publish(path, io)
        io.puts lines.map { |line| Terminal.printable(line) }
        OutputFile.write(path) { |file| file.puts JSON.pretty_generate(@ranking) }
        io.puts Terminal.printable("More is in #{short(path)}. Traces open in https://ui.perfetto.dev.")
      end

      private

      def lines
        [
          "", "GVL tracing: #{Terminal::Units.counted(@ranking[:tests], "test")} in #{Terminal::Units.counted(@ranking[:traces].size, "trace")}",
          *caveats,
          *section("Longest stall: CPU time in which the thread could not be made to give up the GVL", :longest_stall, :stall_ms),
          *section("Waiting caused: how long other threads waited for the test", :waiting_caused, :caused_ms),
          *(SEES_EVERY_STALL ? [] : section("Running: how long the test held the GVL", :running, :running_ms)), ""
        ]
      end

      def caveats
        [
          ("A trace was cut short, so some tests are missing." unless @ranking[:complete]),
          ("#{@ranking[:lost_events]} events were lost, so figures may be too low." if @ranking[:lost_events].positive?),
          ("There were more tests than a report has rows for; those that cost most were kept." if @ranking[:folded]),
          ("Ruby 3.2 shows a stall only above 200 ms, and only while another thread waits." unless SEES_EVERY_STALL)
        ].compact
      end

      def section(heading, list, figure)
        entries = @ranking[list].first(SHOWN).flat_map { |entry| describe(entry, figure) }
        ["", heading, *(entries.empty? ? ["  None of 1 ms or more."] : entries)]
      end

      def describe(entry, figure)
        trace = entry[:trace]
        [
          format("%9s  %s  %s", Terminal::Units.time((entry[figure] * 1e6).round), entry[:location], entry[:test]),
          *culprit(entry[:culprit]),
          format("%11sfrom %.3f s of %s, thread %p", "", trace[:at_ms] / 1000, short(trace[:path]), trace[:thread])
        ]
      end

      def culprit(culprit)
        code = culprit.values_at(:method, :location).compact.join(" at ")
        code += " (at or before #{culprit[:noticed_at]})" if culprit[:noticed_at]
        code.empty? ? [] : ["#{" " * 11}#{code}"]
      end

      def short(path) = UTF8.relative(path, Dir.pwd)
    end
  end
end
