# frozen_string_literal: true

module GvlTracing
  module Environment
    # Reads the options of the flight recorder that GVL_TRACING_FLIGHT_RECORDER starts.
    module FlightOptions
      VARIABLE = "GVL_TRACING_FLIGHT_OPTIONS"
      OPTION = /\A(?:(wait|hold|span|window|cooldown)=(\d+(?:\.\d+)?)(ms|s)?|(max_bytes)=(\d+)(K|M|G)?|(max_files)=(\d+))\z/
      UNITS = {nil => 1, "s" => 1, "ms" => 0.001, "K" => 1024, "M" => 1024**2, "G" => 1024**3}.freeze

      class << self
        # As GvlTracing.flight_recorder takes them.
        def read
          options = ENV.fetch(VARIABLE, "").b.split(",").to_h { |text| option(text.strip) }
          options.except(:wait, :hold, :span).merge(dump_on: options.slice(:wait, :hold, :span))
        end

        private

        def option(text)
          name, number, unit = OPTION.match(text)&.captures&.compact
          return [name.to_sym, UNITS.fetch(unit) * (number.include?(".") ? number.to_f : number.to_i)] if name && number

          raise ArgumentError, "#{VARIABLE} cannot hold #{text.inspect}; its options are as in " \
            "wait=1,hold=250ms,span=5,window=30,cooldown=60,max_bytes=16M,max_files=20"
        end
      end
    end
  end
end
