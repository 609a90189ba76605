# frozen_string_literal: true

require_relative "recommendation"

module GvlTracing
  # What is shown of a prediction that has no obstacle. Every text is whole and unescaped.
  class PredictionView
    # `p99` is for a bar, and is nil where the server would be overloaded.
    Row = Data.define(:cells, :p99, :current, :recommended)

    SPANS_SHOWN = 6
    SPAN_COLUMNS = ["span", "count", "mean now", "mean", "p99 now", "p99"].freeze
    NOTABLE_SHARE = 1/20r

    def initialize(prediction)
      @prediction, @server = prediction, prediction.server
      @recommendation = Recommendation.new(prediction)
    end

    def sentences = @recommendation.sentences

    def choice = @recommendation.choice

    def headline = sentences.join(" ")

    def recorded
      measured = @prediction.measured
      "#{Units.counted(@server.facts[:count], @server.noun)}, #{Units.number(measured.rate)} a second, on " \
        "#{Units.counted(measured.setting.workers, "worker")} of #{Units.counted(measured.setting.threads, "thread")}: #{figures(measured)}"
    end

    def replayed = "#{figures(@prediction.baseline)}; the model is #{Units.percent(@prediction.error.to_f, 1)} off"

    def columns = ["threads", "workers", "timeslice", ("load" if @prediction.question.load), "mean", "p50", "p99", "capacity"].compact

    def rows
      scenarios = @prediction.scenarios
      scenarios = scenarios.sort_by { |one| [-one.setting.timeslice, one.setting.workers, one.setting.threads] } if @prediction.sweep?
      scenarios.map do |scenario|
        Row.new(cells: [*setting_cells(scenario.setting), *result_cells(scenario)], p99: scenario.all&.p99,
          current: scenario.equal?(@prediction.baseline), recommended: scenario.equal?(choice))
      end
    end

    # Nil if there is nothing to compare.
    def spans_title
      "By span, with #{@recommendation.changes(choice)}" if choice.all && !choice.equal?(@prediction.baseline)
    end

    def span_rows
      now = @prediction.baseline.all ? @prediction.baseline.spans.to_h { |span| [span.name, span] } : {}
      choice.spans.first(SPANS_SHOWN).map do |span|
        before = now[span.name]
        [span.name, Units.count(span.count), time(before&.mean), time(span.mean), time(before&.p99), time(span.p99)]
      end
    end

    def notes = [assumptions, cpus, descheduling, locks, timeslice].compact

    private

    def time(nanoseconds) = nanoseconds ? Units.time(nanoseconds) : "-"

    def figures(scenario) = scenario.all&.then { "mean #{time(_1.mean)}, p99 #{time(_1.p99)}" } || "overloaded"

    def setting_cells(setting)
      load = format("%g", setting.load) if @prediction.question.load
      [setting.threads.to_s, setting.workers.to_s, "#{setting.timeslice / Server::MILLISECOND} ms", load].compact
    end

    def result_cells(scenario)
      all = scenario.all
      [time(all&.mean), time(all&.p50), all ? time(all.p99) : "overloaded", "#{Units.number(scenario.capacity)}/s"]
    end

    def assumptions
      "Latencies include queue time. It assumes the same #{@server.noun}s, a database and other services that do not " \
        "slow down, and no CPU used without the GVL."
    end

    def cpus
      return if @prediction.scenarios.all? { _1.setting.workers == @server.setting.workers }

      count = @server.cpus
      count ? "The workers share #{format("%g", count)} CPUs with nothing else." : "The trace does not say how many CPUs there are, so each worker has one."
    end

    def descheduling
      descheduled, held = @server.facts[:descheduled], @server.facts[:held]
      return if descheduled <= NOTABLE_SHARE * held

      "The machine was busy: for #{Units.percent(descheduled, held)} of its time the GVL's holder had no CPU. " \
        "These figures leave that out."
    end

    def locks
      return if @prediction.scenarios.all? { _1.lock_share < NOTABLE_SHARE }

      "A lock counts only where someone waited for it in the trace, so more load may cost more than this."
    end

    def timeslice
      "A timeslice can be set only from Ruby 3.4 on." if @prediction.question.timeslice && !@server.ruby.honours_timeslice_variable?
    end
  end
end
