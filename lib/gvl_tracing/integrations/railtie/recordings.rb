# frozen_string_literal: true

require "fileutils"

module GvlTracing
  class Railtie < ::Rails::Railtie
    # Starts whatever `config.gvl_tracing` asks for. Each goes on in forked workers, and lasts until the process exits.
    # One that cannot start is warned of, and the application boots without it.
    class Recordings
      EVENTS = {"request" => "request.gvl_tracing", "job" => "job.gvl_tracing"}.freeze

      def initialize(settings, root)
        @settings = settings
        @root = root
      end

      def start
        Recorder.forbid_signals unless @settings.signals
        starting(:branches) { NativeStacks.always(branches: true) }
        starting(:native) { NativeStacks.always(branches: false) } unless @settings.branches
        starting(:output) { |path| trace_into(File.expand_path(path, @root)) }
        starting(:publish) { GvlTracing.on_span { |span| publish(span) } }
        starting(:monitor) { |options| monitor(options_in(options)) }
        starting(:flight_recorder) { |options| record_flight(options_in(options)) }
        starting(:listen) { GvlTracing.listen }
        starting(:metrics) { |options| count(options_in(options)) }
      end

      private

      def starting(setting)
        value = @settings[setting]
        Guard.protect("config.gvl_tracing.#{setting}") { yield value } if value
      end

      def options_in(value)
        return {} if value == true

        Hash.try_convert(value) || Check.refuse(:it, value, "true or a Hash")
      end

      # Not GvlTracing.start, which stays free for the application.
      def trace_into(path)
        FileUtils.mkdir_p(File.dirname(path))
        Trace.new(TraceFile.new(TracePath.new(path)), Recorder::Settings.new).start
      end

      def monitor(options)
        GvlTracing.monitor(**options) do |report|
          ::ActiveSupport::Notifications.instrument("report.gvl_tracing", report:)
        end
      end

      def record_flight(options)
        dir = File.expand_path(options.fetch(:dir, "tmp/gvl_tracing"), @root)
        GvlTracing.flight_recorder(dir, **options.except(:dir)) do |dump|
          ::ActiveSupport::Notifications.instrument("dump.gvl_tracing", dump.to_h)
        end
      end

      # A console would add its own work to the server's totals, and could be suspended while it has the port.
      def count(options)
        GvlTracing.metrics(**options, dir: options[:dir]&.then { File.expand_path(_1, @root) }) unless defined?(::Rails::Console)
      end

      def publish(span)
        attributes = span.attributes
        event = EVENTS[attributes.delete(:span_kind)] or return

        ::ActiveSupport::Notifications.instrument(event, attributes.update(name: span.name, raised: span.raised?,
          duration: span.duration, running: span.running, waited: span.waited, caused: span.caused, gc: span.gc))
      end
    end
    private_constant :Recordings
  end
end
