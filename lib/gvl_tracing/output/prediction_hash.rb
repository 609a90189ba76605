# frozen_string_literal: true

require_relative "../prediction/prediction_view"

module GvlTracing
  # A prediction in the shape of `predict --json`, where times are in milliseconds.
  module PredictionHash
    class << self
      def of(prediction)
        obstacle = prediction.obstacle
        view = PredictionView.new(prediction) unless obstacle
        {
          recorded: scenario(prediction.measured), error: prediction.error, obstacle: obstacle&.kind&.name,
          scenarios: prediction.scenarios.map { scenario(_1) },
          recommended: view && prediction.scenarios.index { _1.equal?(view.choice) },
          recommendation: Terminal.printable(view ? view.headline : "No prediction. #{obstacle&.text}"), notes: view&.notes || []
        }
      end

      private

      def ms(nanoseconds) = nanoseconds && nanoseconds / 1e6

      def scenario(scenario)
        setting, all = scenario.setting, scenario.all
        {
          threads: setting.threads, workers: setting.workers, timeslice_ms: setting.timeslice / Server::MILLISECOND,
          load: setting.load, rate_per_s: [scenario.rate, 0.0].max, capacity_per_s: (scenario.capacity if scenario.capacity.finite?),
          overloaded: scenario.overloaded?, **latency(all),
          spans: scenario.spans.map { |span| {name: span.name, count: span.count, **latency(all && span)} }
        }
      end

      def latency(figures) = {mean_ms: ms(figures&.mean), p50_ms: ms(figures&.p50), p99_ms: ms(figures&.p99)}
    end
  end
end
