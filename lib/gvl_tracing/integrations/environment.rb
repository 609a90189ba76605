# frozen_string_literal: true

module GvlTracing
  # Starts whatever the GVL_TRACING_* variables ask for, as this file is loaded. None of it adds a Ruby thread.
  module Environment
    autoload :Output, "#{__dir__}/environment/output"

    MONITOR_SECONDS = 10
    FLIGHT_OPTIONS = "GVL_TRACING_FLIGHT_OPTIONS"

    class << self
      # Every value is checked before anything is started, so that a wrong one touches no file.
      def apply
        probes = on?("GVL_TRACING_PROBES")
        listen = on?("GVL_TRACING_LISTEN")
        output = path_in("GVL_TRACING_OUTPUT", "the name of a file")
        dumps = path_in("GVL_TRACING_FLIGHT_RECORDER", "the name of a folder")
        flight_options = read_flight_options if dumps
        interval = monitor_interval
        Backend.choose(nil) if listen || output || dumps || interval

        GvlTracing.enable_probes if probes
        unless_disk_is_full { FlightRecorder.new(dumps, flight_options).start } if dumps && flight_options
        unless_disk_is_full { Output.trace_into(output) } if output
        GvlTracing.listen if listen
        MonitorLog.start(interval) if interval
      end

      def on?(variable)
        value = ENV.fetch(variable, "")
        on = Parse.boolean(value)
        on.nil? ? Check.refuse(variable, value, Parse::BOOLEAN_EXAMPLES) : on
      end

      private

      def path_in(variable, expected)
        value = ENV.fetch(variable, "")
        on = Parse.boolean(value)
        Check.refuse(variable, value, expected) if on
        value if on.nil?
      end

      # In nanoseconds. "1" is one second.
      def monitor_interval
        variable = "GVL_TRACING_MONITOR"
        value = ENV.fetch(variable, "")
        return if Parse.boolean(value) == false

        seconds = Parse.seconds(value) || (MONITOR_SECONDS if Parse.boolean(value))
        Check.refuse(variable, value, Parse::DURATION_EXAMPLES) unless seconds
        Check.seconds(variable, seconds.to_f, Monitor::INTERVALS) unless seconds.zero?
      end

      def read_flight_options
        options = ENV.fetch(FLIGHT_OPTIONS, "").b.split(",").to_h { |text| flight_option(text) }
        triggers = FlightRecorder::Options::TRIGGERS
        FlightRecorder::Options.new(**options.except(*triggers), dump_on: options.slice(*triggers))
      end

      def flight_option(text)
        name, _, value = text.partition("=").map(&:strip)
        number = case name
        when "wait", "hold", "span", "window", "cooldown" then Parse.seconds(value.to_s)&.to_f
        when "max_bytes" then Parse.bytes(value.to_s)
        when "max_files" then Integer(value.to_s, 10, exception: false)
        end
        return [name.to_s.to_sym, number] if number

        raise ArgumentError, "#{FLIGHT_OPTIONS} cannot hold #{text.strip.inspect}; its options are as in " \
          "wait=1,hold=250ms,span=5,window=30,cooldown=60,max_bytes=16M,max_files=20"
      end

      # A full disk is no mistake in the settings, and must not keep the program from starting.
      def unless_disk_is_full
        yield
      rescue Own[Errno::ENOSPC, Errno::EDQUOT] => error
        Warnings.say "process #{Process.pid} is not recorded: #{error.message}"
      end
    end

    apply
  end
  private_constant :Environment
end
