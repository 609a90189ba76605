# frozen_string_literal: true

module GvlTracing
  # Starts whatever the GVL_TRACING_* variables ask for, as this file is loaded. None of it adds a Ruby thread.
  module Environment
    MONITOR_SECONDS = 10
    FLIGHT_OPTIONS = "GVL_TRACING_FLIGHT_OPTIONS"

    # Traces the whole process into the file that GVL_TRACING_OUTPUT names, apart from any GvlTracing.start.
    #
    # Every descendant inherits the variable, so GVL_TRACING_OWNER, as OWNER:OUTPUT, says which process writes the file
    # itself. The others write NAME.PID.json, and say nothing. `gvl-tracing run` cannot know the first Ruby's pid, and
    # gives the file's version instead: a Ruby that still finds that version is the first, and may replace it.
    module Output
      OWNER = "GVL_TRACING_OWNER"

      class << self
        def trace_into(output)
          path = TracePath.new(output)
          owner, owned_output = ENV[OWNER]&.split(":", 2)
          owner = nil unless owned_output&.b == output.b # A descendant has chosen a file of its own.

          if owner.nil? || owner == Process.pid.to_s
            start(TraceFile.new(path))
          elsif owner == TraceFile.version_of(path.own)
            start(TraceFile.new(path, replace: !path.has_pid?, quiet: true))
          else
            return start_in_descendant(path)
          end
          ENV[OWNER] = "#{Process.pid}:#{output}"
        end

        private

        def start(file) = Trace.new(file, Recorder::Settings.new).start

        def start_in_descendant(path)
          file = TraceFile.for_descendant(path)
          start(file) if file
        rescue Own[SystemCallError] => error
          Warnings.say "process #{Process.pid} is not traced: #{error.message}"
        end
      end
    end

    class << self
      # Every value is checked before anything is started, so that a wrong one touches no file.
      def apply
        probes = on?("GVL_TRACING_PROBES")
        signals = on?("GVL_TRACING_SIGNALS", unset: true)
        branches = on?("GVL_TRACING_BRANCHES")
        native = on?("GVL_TRACING_NATIVE") || branches
        listen = on?("GVL_TRACING_LISTEN")
        output = path_in("GVL_TRACING_OUTPUT", "the name of a file")
        dumps = path_in("GVL_TRACING_FLIGHT_RECORDER", "the name of a folder")
        flight_options = read_flight_options if dumps
        interval = monitor_interval
        Backend.choose(nil) if listen || output || dumps || interval

        Recorder.forbid_signals unless signals
        NativeStacks.always(branches:) if native
        GvlTracing.enable_probes if probes
        unless_disk_is_full { FlightRecorder.new(dumps, flight_options, log_inode: ErrorLog.claim).start } if dumps && flight_options
        unless_disk_is_full { Output.trace_into(output) } if output
        GvlTracing.listen if listen
        MonitorLog.start(interval) if interval
      end

      def on?(variable, unset: false)
        value = ENV.fetch(variable, "")
        return unset if value.b.strip.empty?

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

      def read_flight_options = FlightRecorder::Options.parse(ENV.fetch(FLIGHT_OPTIONS, ""), FLIGHT_OPTIONS)

      # A full disk is no mistake in the settings, and must not keep the program from starting.
      def unless_disk_is_full
        yield
      rescue Own[Errno::ENOSPC, Errno::EDQUOT] => error
        Warnings.say "process #{Process.pid} is not recorded: #{error.message}"
      end
    end

    apply
  end
end
