# frozen_string_literal: true

require "json"

module Bench
  # Counts what a trace holds, since a tracer that drops events is cheap for the wrong reason.
  module TraceFile
    TRANSITION = /"ph": ?"B"/
    LOSS = '"name":"lost_events"'

    # Returns the number of transitions, and of events that the file says were lost.
    def self.count(path)
      transitions = lost = 0
      File.foreach(path, mode: "rb") do |row|
        transitions += 1 if row.match?(TRANSITION)
        lost += JSON.parse(row[/\{.*\}/]).fetch("args").fetch("count") if row.include?(LOSS)
      end
      [transitions, lost]
    end
  end
end
