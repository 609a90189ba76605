# frozen_string_literal: true

require "json"

require_relative "../../support/ruby_version"
require_relative "../../support/terminal"
require_relative "../../traces/output_file"

module GvlTracing
  class Suite
    # Writes a run's ranking as JSON, and its top to the terminal.
    class Summary
      SHOWN = 5
      TITLES = {
        longest_stall: "Longest stall: time in which the thread could not be made to give up the GVL",
        waiting_caused: "Waiting caused: how long other threads waited for the test",
        running: "Running: how long the test held the GVL"
      }.freeze

      def initialize(ranking)
        @ranking, @caveats = ranking.to_h, ranking.caveats
      end

      # Printing comes first, since the file may not be writable.
      def publish(path, io)
        io.puts lines.map { |line| Terminal.printable(line) }
        OutputFile.write(path) { |file| file.puts JSON.pretty_generate(@ranking) }
        io.puts Terminal.printable("More is in #{short(path)}. Traces open in https://ui.perfetto.dev.")
      end

      private

      def lines
        scope = "#{Units.counted(@ranking[:tests], "test")} in #{Units.counted(@ranking[:traces].size, "trace")}"
        opening = ["", "GVL tracing: #{scope}", *@caveats]
        sections = section(:longest_stall, :stall_ms) + section(:waiting_caused, :caused_ms)
        return [*opening, *sections, ""] if RubyVersion.new(RUBY_VERSION).samples_any_hold?

        # Here, a hog that no thread waits for shows only in its running time.
        [*opening, "Ruby 3.2 shows a stall only above 200 ms, and only while another thread waits.",
          *sections, *section(:running, :running_ms), ""]
      end

      def section(list, metric)
        entries = @ranking[list].first(SHOWN).flat_map { |entry| describe(entry, metric) }
        ["", TITLES.fetch(list), *(entries.empty? ? ["  None of 1 ms or more."] : entries)]
      end

      def describe(entry, metric)
        trace = entry[:trace]
        [
          format("%9s  %s  %s", Units.time((entry[metric] * 1e6).round), entry[:location], entry[:test]),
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
