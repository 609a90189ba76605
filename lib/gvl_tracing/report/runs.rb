# frozen_string_literal: true

module GvlTracing
  # Groups processes into runs: stretches of time in which at least one of them was being recorded.
  module Runs
    def self.of(processes)
      runs = [] #: Array[ReportData::Run]
      processes.sort_by(&:began).each do |process|
        run = ReportData::Run.new(process.began, process.ended, [process.pid])
        latest = runs.last
        if latest && run.began <= latest.ended
          runs[-1] = ReportData::Run.new(latest.began, [latest.ended, run.ended].max, latest.pids | run.pids)
        else
          runs << run
        end
      end
      runs
    end
  end
  private_constant :Runs
end
