# frozen_string_literal: true

require_relative "terminal"

module GvlTracing
  # What GVL_TRACING_MONITOR prints: one line of `key=value` pairs for each interval, as log parsers read them.
  module MonitorLine
    FIGURES = %i[duration_ms held_ms gc_ms waited_ms unattributed_ms waiting_now lost_events].freeze
    CULPRIT = %i[caused_ms kind location method span].freeze

    class << self
      def print_every(seconds)
        GvlTracing.monitor(interval: Float(seconds, exception: false) || seconds) do |report|
          $stderr.write("gvl-tracing: #{of(report.to_h)}\n") # Not `warn`, which -W0 would silence.
        end
      rescue ArgumentError => error
        raise ArgumentError, "GVL_TRACING_MONITOR: #{error.message}", cause: nil
      end

      def of(report)
        culprit = report.fetch(:blame).first&.slice(*CULPRIT)&.compact || {}
        pairs = {pid: Process.pid}.merge(report.slice(*FIGURES), culprit.transform_keys { |key| :"top_#{key}" })
        pairs.map { |key, value| "#{key}=#{spelled(value)}" }.join(" ")
      end

      private

      def spelled(value)
        case value
        when Float then format("%.1f", value)
        when String then %("#{Terminal.printable(value.gsub(/["\\]/) { |mark| "\\#{mark}" })}")
        else value.to_s
        end
      end
    end
  end
  private_constant :MonitorLine
end
