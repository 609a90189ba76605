# frozen_string_literal: true

module GvlTracing
  # Groups processes into runs: stretches of time in which at least one of them was being recorded.
  module Runs
    def self.of(processes)
      runs = [] #: Array[ReportData::Run]
      processes.sort_by(&:began).each do |process|
        run = ReportData::Run.new(began: process.began, ended: process.ended, pids: [process.pid])
        latest = runs.last
        if latest && run.began <= latest.ended
          ended = [latest.ended, run.ended].max
          runs[-1] = ReportData::Run.new(began: latest.began, ended:, pids: latest.pids | run.pids)
        else
          runs << run
        end
      end
      runs
    end
  end
end
