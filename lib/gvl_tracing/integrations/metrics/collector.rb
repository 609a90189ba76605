# frozen_string_literal: true

module GvlTracing
  class Metrics
    # A counter as prometheus-client's registry and formats take one. Its values are the cluster's, read at each scrape.
    # It is no Prometheus::Client::Counter, since that would use the data store that the application has chosen.
    class Collector
      def initialize(counter, store)
        @counter = counter
        @store = store
      end

      def name = @counter.name.to_sym

      def type = :counter

      def docstring = @counter.help

      def labels = @counter.labels

      # `{labels => Float}`
      def values
        amounts = @store.amounts_of(@counter)
        amounts[[]] ||= 0 if labels.empty?
        amounts.to_h { |values, amount| [labels.zip(values).to_h, @counter.seconds? ? amount / 1e9 : amount.to_f] }
      end
    end
  end
end
