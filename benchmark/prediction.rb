# frozen_string_literal: true

# How close `predict` comes to what really happens.
#
#   bin/setup && bin/with-ruby 3.4 bin/with-gems rails ruby benchmark/prediction.rb [--seconds N] [--keep FOLDER] [WORKLOAD...]
#
# Each workload is recorded once. Each other set-up is predicted from that trace, and then really run under the same
# seeded arrivals, which wait for no answer. A second run of the recorded set-up shows the noise. It needs redis-server.
require "optparse"
require_relative "prediction/real_run"
require_relative "prediction/workloads"

module Bench
  # One workload's predictions, beside its real runs.
  class Accuracy
    Comparison = Data.define(:change, :predicted, :real)

    def initialize(workload, seconds:, folder:)
      @workload, @seconds, @folder = workload, seconds, File.join(folder, workload.name)
      @recorded = run(Change.new, "recorded")
      @sweep = @recorded.predict
      @again = run(Change.new, "again").predict[:recorded]
      @comparisons = workload.changes.map.with_index do |change, index|
        Comparison.new(change:, predicted: @recorded.predict(*change.flags)[:scenarios].last, real: run(change, index.to_s).predict[:recorded])
      end
    end

    def details
      @comparisons.map do |one|
        spans = pairs(one.predicted, one.real).map do |predicted, real|
          "#{real[:name]} #{%i[mean_ms p99_ms].map { "#{predicted[_1]&.round(1) || "overloaded"}/#{real[_1].round(1)}" }.join(" ")}"
        end
        "#{@workload.name} #{one.change}: #{spans.join("; ")}"
      end
    end

    def row
      errors = %i[mean_ms p99_ms].map { |key| spread(@comparisons.flat_map { errors(_1.predicted, _1.real, key) }) }
      noise = %i[mean_ms p99_ms].map { |key| spread(errors(@sweep[:recorded], @again, key)) }
      "| #{[@workload.name, @comparisons.size, percent(@sweep[:error]), *errors, *noise, threads].join(" | ")} |"
    end

    private

    # A run that something else disturbed is made once more, whatever its latencies were.
    def run(change, name)
      run = RealRun.new(@workload, change, seconds: @seconds, folder: File.join(@folder, name)).perform
      run.discard if run.disturbed?
      run.perform
    end

    def pairs(predicted, real) = real[:spans].map { |span| [predicted[:spans].find { _1[:name] == span[:name] }, span] }

    def errors(predicted, real, key) = pairs(predicted, real).filter_map { |guess, truth| (guess[key] / truth[key] - 1).abs if guess[key] }

    def percent(share) = format("%.1f%%", share * 100)

    def spread(errors) = "#{percent(errors.sort[errors.size / 2])} (#{percent(errors.max)})"

    # Of the counts that were really run: the one that the prediction picks, and how far it is from the really best.
    def threads
      real = [@sweep[:recorded], *@comparisons.select { _1.change.only_threads? }.map(&:real)].to_h { [_1[:threads], Math.sqrt(_1[:mean_ms] * _1[:p99_ms])] }
      chosen = @sweep[:scenarios].fetch(@sweep[:recommended])[:threads]
      real[chosen] ||= run(Change.new(threads: chosen), "threads-#{chosen}").predict[:recorded].then { Math.sqrt(_1[:mean_ms] * _1[:p99_ms]) }
      best, cost = real.min_by(&:last)
      "#{chosen}; #{(best == chosen) ? "the best" : "#{percent(real[chosen] / cost - 1)} slower than #{best}"}"
    end
  end
end

options = {seconds: 15}
names = OptionParser.new { |parser| parser.on("--seconds N", Integer).on("--keep FOLDER") }.parse(ARGV, into: options)
workloads = Bench::WORKLOADS.select { |workload| names.empty? || names.include?(workload.name) }
abort "The workloads are #{Bench::WORKLOADS.map(&:name).join(", ")}." if workloads.size < names.size

Dir.mktmpdir do |scratch|
  results = workloads.map do |workload|
    Bench::Accuracy.new(workload, seconds: options[:seconds], folder: File.expand_path(options[:keep] || scratch)).tap { puts _1.details }
  end
  puts "", "Above: predicted/real, of the mean and of the p99, in ms. Below: the median error over all spans, and the worst.", ""
  puts "| Workload | Set-ups | Self-check | Error of the mean | Of the p99 | Noise of the mean | Of the p99 | Recommended threads |"
  puts "|---|--:|--:|--:|--:|--:|--:|---|", results.map(&:row)
end
