# frozen_string_literal: true

require_relative "../support/units"
require_relative "prediction"

module GvlTracing
  # Chooses among a prediction's scenarios, and puts the choice into words. Gains are counted from the replay of the
  # recorded settings, so that the model's own error does not pass for one.
  class Recommendation
    NOTABLE_GAIN = 0.05
    AS_GOOD = 0.02 # Of two scenarios that are this close, the one with fewer threads wins.

    def initialize(prediction)
      @prediction = prediction
      @now = prediction.baseline
    end

    # In a sweep, the best number of threads. Otherwise the best of what was asked.
    def choice
      @choice ||= begin
        asked = @prediction.scenarios.drop(1)
        @prediction.sweep? ? better_or_now(best(@prediction.scenarios.select { only_threads?(_1) })) : best(asked) || @now
      end
    end

    def sentences = (@prediction.sweep? ? [threads, *other_changes, pool] : [answer, pool]).compact

    # For a report's advice. `culprit` is the name of a span, or nil.
    def summary(culprit)
      faster = @prediction.server.predict(@now.setting.with(faster: {culprit => 2.0})) if culprit
      helpful = [choice, *others, faster, best_with_pools].compact.select { |scenario| scenario.all && helps?(scenario) }
      gains = helpful.map { |scenario| "with #{changes(scenario)}, #{figures(scenario.all)}" }
      [
        ("A replay of this trace predicts, #{gains.join("; ")}. Now: #{figures(@now.all)}." if gains.any?),
        ("#{gains.any? ? "Another" : "In a replay of this trace, another"} number of threads does not help." if choice.equal?(@now) && !more_threads_help?)
      ].compact.join(" ")
    end

    def more_threads_help? = [choice, best_with_pools].compact.any? { |scenario| scenario.setting.threads > @now.setting.threads }

    # As in "3 threads and 2 workers".
    def changes(scenario)
      setting, now = scenario.setting, @now.setting
      ample = @prediction.with_ample_pools.any? { |one| one.equal?(scenario) }
      [
        (Units.counted(setting.threads, "thread") if setting.threads != now.threads),
        (Units.counted(setting.workers, "worker") if setting.workers != now.workers),
        ("a timeslice of #{setting.timeslice / Server::MILLISECOND} ms" if setting.timeslice != now.timeslice),
        ("#{times(setting.load)} the load" if setting.load != now.load),
        *setting.faster.group_by(&:last).map { |speed, pairs| faster(pairs.map(&:first), speed) },
        ("a connection for each thread" if ample)
      ].compact.join(" and ")
    end

    private

    def times(factor) = format("%g times", factor)

    def faster(names, speed)
      spans = names.one? ? %(span "#{names.first}") : "#{names.size} spans"
      speed.infinite? ? "#{spans} moved elsewhere" : "#{spans} #{times(speed)} as fast"
    end

    def only_threads?(scenario) = scenario.setting.with(threads: @now.setting.threads) == @now.setting

    def others = @prediction.scenarios.reject { only_threads?(_1) }

    # ---- Comparing

    # Without some requests, the latency of all together says nothing, so the commonest span that is left stands in.
    def comparable(scenario, reference)
      return [scenario.all, reference.all] unless scenario.all && reference.all && scenario.spans.size < reference.spans.size

      commonest = scenario.spans.max_by(&:count)
      [commonest, reference.spans.find { |span| span.name == commonest&.name }]
    end

    # The mean and the p99 count alike.
    def cost(latency) = Math.sqrt(latency.mean.to_f * latency.p99)

    # The share by which the scenario is better than the reference. Any that keeps up beats one that does not.
    def gain(scenario, reference)
      new, old = comparable(scenario, reference)
      return 1 - cost(new) / [cost(old), 1.0].max if new && old
      return new ? 1.0 : -1.0 if new || old

      1 - (scenario.rate / scenario.capacity) / (reference.rate / reference.capacity)
    end

    def helps?(scenario) = gain(scenario, @now) >= NOTABLE_GAIN

    def better_or_now(scenario) = (scenario && helps?(scenario)) ? scenario : @now

    def best(scenarios)
      first = scenarios.reduce { |leader, scenario| gain(scenario, leader).positive? ? scenario : leader } or return
      scenarios.select { |scenario| gain(first, scenario) <= AS_GOOD }.min_by { _1.setting.threads * _1.setting.workers }
    end

    def best_with_pools = best(@prediction.with_ample_pools)&.then { |scenario| scenario if gain(scenario, choice) >= NOTABLE_GAIN }

    # ---- Words

    def figures(latency) = latency ? "p99 #{Units.time(latency.p99)} and mean #{Units.time(latency.mean)}" : "overloaded"

    def outcome(scenario)
      new, old = comparable(scenario, @now)
      return "too slow for #{per_second(scenario.rate)}, with a capacity of #{Units.number(scenario.capacity)}" unless new

      of_span = %( for span "#{new.name}") unless new.equal?(scenario.all)
      "#{figures(new)}#{of_span}; now #{old ? "#{Units.time(old.p99)} and #{Units.time(old.mean)}" : "overloaded"}"
    end

    def per_second(rate) = "#{Units.number(rate)} #{@prediction.server.noun}s a second"

    def threads
      count = Units.counted(choice.setting.threads, "thread")
      return "No number of threads keeps up. Even with #{count} the server is #{outcome(choice)}." unless choice.all

      choice.equal?(@now) ? "Keep #{count}: another number will not help." : "Use #{count}: #{outcome(choice)}."
    end

    def other_changes
      others.map { |one| helps?(one) ? "With #{changes(one)}: #{outcome(one)}." : "#{changes(one).capitalize} will not help." }
    end

    def answer
      return "Those are the recorded settings." if @prediction.scenarios.one?

      verdict = "#{(@prediction.scenarios.size > 2) ? "At best, with" : "With"} #{changes(choice)}: #{outcome(choice)}."
      (helps?(choice) || choice.setting.load != @now.setting.load) ? verdict : "This will not help. #{verdict}"
    end

    def pool
      limited = @prediction.scenarios.select { |one| one.pool&.then { _1.share >= Prediction::LIMITING_POOL } }
      scenario = limited.find { _1.equal?(choice) } || limited.min_by { _1.setting.threads }
      wait = scenario&.pool or return
      relief = best_with_pools&.then { |one| " With #{changes(one)}, if their server can take it: #{outcome(one)}." }
      "With #{Units.counted(scenario.setting.threads, "thread")} the #{wait.name} is a limit: waiting for one of its " \
        "#{Units.counted(wait.size, "connection")} is #{Units.percent(wait.share, 1)} of the latency.#{relief}"
    end
  end
end
