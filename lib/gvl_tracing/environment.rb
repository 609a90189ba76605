# frozen_string_literal: true

module GvlTracing
  # Starts whatever the GVL_TRACING_* variables ask for, as this file is loaded.
  module Environment
    autoload :Output, "#{__dir__}/environment/output"
    autoload :FlightOptions, "#{__dir__}/environment/flight_options"

    class << self
      def apply
        GvlTracing.enable_probes if on?("GVL_TRACING_PROBES")
        given("GVL_TRACING_OUTPUT") { |path| Output.trace_into(path) }
        given("GVL_TRACING_FLIGHT_RECORDER") { |folder| GvlTracing.flight_recorder(folder, **FlightOptions.read) }
        GvlTracing.listen if on?("GVL_TRACING_LISTEN")
        given("GVL_TRACING_MONITOR") { |seconds| MonitorLine.print_every(seconds) unless seconds == "0" }
      end

      private

      def given(variable)
        value = ENV.fetch(variable, "")
        yield value unless value.empty?
      end

      def on?(variable)
        case (value = ENV.fetch(variable, ""))
        when "1", "true" then true
        when "0", "false", "" then false
        else Check.refuse(variable, value, %("1" or "0"))
        end
      end
    end

    apply
  end
  private_constant :Environment
end
