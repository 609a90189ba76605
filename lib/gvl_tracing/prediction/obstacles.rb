# frozen_string_literal: true

require_relative "../support/units"

module GvlTracing
  # The reasons why a trace cannot support a prediction, each with what to do about it.
  class Obstacles
    Obstacle = Data.define(:kind, :text)

    FEWEST_REQUESTS = 100
    LARGEST_ERROR = 0.25
    UNKNOWN_QUEUE_TIMES = 1/20r # Of the requests.

    # With independent arrivals, the variance of the number in flight is at least its mean. Clients that wait for their
    # answers hold that number steady. So does an even pace, which is told by arrivals that keep to it.
    STEADY_DISPERSION = 0.4
    EVEN_PACE = 1.0

    def initialize(data, server)
      @data, @server, @facts = data, server, server.facts
    end

    # The first that the trace itself shows, or nil.
    def in_trace = too_large || lost_events || fibers || too_few || separate_runs || mixed || no_queue_times || closed_loop

    # The first that the replay of the recorded settings shows, or nil. `error` and `baseline` are nil if it did not finish.
    def in_replay(error, baseline)
      return deadlock unless error && baseline
      return if error <= LARGEST_ERROR
      return backlog if baseline.overloaded?

      obstacle :inaccurate, "A replay of the recorded settings is #{Units.percent(error, 1)} off what happened, so " \
        "something that the model lacks matters here, such as thread priorities, a queue before this server, or a restart. " \
        "Choose a steadier stretch with --from and --to."
    end

    def deadlock
      obstacle :unfinished, "The replay did not finish, since its threads took locks or connections in an order that deadlocks."
    end

    private

    def obstacle(kind, text) = Obstacle.new(kind:, text:)

    def plural = "#{@server.noun}s"

    def too_large
      obstacle :too_large, "The trace has too many steps to replay. Choose a part with --from and --to." if @facts[:too_large]
    end

    def lost_events
      return if @data.lost.zero?

      obstacle :lost_events, "The buffer overflowed and lost #{Units.counted(@data.lost, "event")}. " \
        "Record again with a larger `buffer_size:`, or choose a part without losses with --from and --to."
    end

    def fibers
      return if @facts[:sharing_a_thread].zero?

      obstacle :fibers, "These #{plural} share their threads as fibers, and the model gives each a thread of its own."
    end

    def too_few
      return if @facts[:count] >= FEWEST_REQUESTS

      found = @facts[:count].zero? ? "no requests or jobs" : "only #{Units.counted(@facts[:count], "whole #{@server.noun}")}"
      advice = @facts[:count].zero? ? "Rails, Rack and Sidekiq get such spans ready made." : "Record for longer."
      obstacle :too_few, "The trace has #{found}, and a prediction needs #{FEWEST_REQUESTS}. #{advice}"
    end

    def separate_runs
      return if @data.runs.size < 2

      obstacle :separate_runs, "These are #{@data.runs.size} separate runs or dumps. Name the files of one, or choose it with --from and --to."
    end

    def mixed
      return unless @server.mixed?

      obstacle :several_servers, "The trace has both requests and jobs, or processes with different numbers of threads. " \
        "Choose the processes of one server with --pid."
    end

    def no_queue_times
      return if @facts[:without_queue_time] <= UNKNOWN_QUEUE_TIMES * @facts[:count]

      advice = (@server.noun == "job") ? "Give their spans the attribute queue_time." : "Have the proxy send X-Request-Start."
      obstacle :no_queue_times, "The queue time of #{Units.counted(@facts[:without_queue_time], @server.noun)} is unknown, " \
        "and so is when they arrived. #{advice}"
    end

    def closed_loop
      return unless @facts[:in_flight_variance] < STEADY_DISPERSION * @facts[:in_flight] && @facts[:irregularity] > EVEN_PACE

      obstacle :closed_loop, "The clients seem to wait for each answer before they ask again, as wrk's and ab's do, so other " \
        "settings would change when #{plural} arrive. Record real traffic, or a load with a fixed rate, as from vegeta or wrk2."
    end

    def backlog
      obstacle :unstable, "The queue was not steady: #{plural} came faster than they were served, or had piled up before " \
        "the recording. Record while the server keeps up."
    end
  end
end
