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
          runs[-1] = join(latest, run)
        else
          runs << run
        end
      end
      runs
    end

    def self.join(earlier, later)
      ended = [earlier.ended, later.ended].max
      ReportData::Run.new(began: earlier.began, ended:, pids: earlier.pids | later.pids)
    end
    private_class_method :join
  end
  private_constant :Runs
end
