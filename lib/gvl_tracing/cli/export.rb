# frozen_string_literal: true

module GvlTracing
  module CLI
    # Writes traces as a profile, or sends them to an OpenTelemetry collector.
    class ExportProfile < Command
      FORMATS = %w[pprof otlp folded].freeze

      describe "export", position: 60, summary: "Turn a trace into a profile: pprof, OpenTelemetry or folded stacks",
        usage: "export TRACE... --format #{FORMATS.join("|")} -o FILE\n       " \
          "gvl-tracing export TRACE... --endpoint URL",
        example: "gvl-tracing export out.json --format pprof -o gvl.pb.gz"

      private

      def define_options(parser)
        @input = TraceInput.new
        @names = NativeNames.new
        @send = false
        @native = true
        parser.on("-f", "--format FORMAT", "pprof, folded, or otlp (profiles of opentelemetry-proto 1.10)") do |name|
          @format = FORMATS.include?(name) ? name.to_sym : Values.refuse(name, FORMATS.join(", "))
        end
        parser.on("-o", "--output FILE", "Where to write; - is standard output") { |file| @output = file }
        parser.on("--endpoint URL", "Send it by OTLP/HTTP to this collector") { |url| @url = url }
        parser.on("--send", "Send it to $OTEL_EXPORTER_OTLP_ENDPOINT") { @send = true }
        parser.on("--native", "Include native stacks, if the trace has them (the default)") { @native = true }
        parser.on("--no-native", "Leave them out") { @native = false }
        @names.define_options(parser)
        @input.define_options(parser)
      end

      def perform(paths)
        require_relative "../output/export"
        require_relative "../traces/output_file"
        raise UsageError, "name a trace, or - for standard input" if paths.empty?

        format = chosen_format
        client = otlp_client if sending?
        output = @output
        # The file comes first, so that it is kept even if sending fails.
        data = output ? write(output, paths, format) : read(paths, format)
        deliver(data, client) if client
      end

      def write(output, paths, format)
        OutputFile.write(output, inputs: paths) do |io|
          data = read(paths, format)
          profile = Export.of(data, format)
          Warnings.say "no thread made another wait for the GVL, so there is nothing to draw" if profile.empty?
          io.write(profile)
          data
        end
      end

      def deliver(data, client)
        Export::OTLPProfiles.new(data).requests(OTLP::Client::MAX_REQUEST_BYTES).each do |request|
          warning = client.deliver(request)
          Warnings.say "the server warns: #{warning}" if warning
        end
      end

      def sending? = @send || !@url.nil?

      def chosen_format
        format = @format || (:otlp if sending?) or raise UsageError, "name a --format: #{FORMATS.join(", ")}"
        raise UsageError, "only --format otlp can be sent" if sending? && format != :otlp
        raise UsageError, "name a file with -o" unless @output || sending?

        to_terminal = @output == "-" && $stdout.tty?
        raise UsageError, "#{format} is binary, and would garble the terminal" if to_terminal && format != :folded

        format
      end

      def otlp_client
        require_relative "../output/otlp/client"
        OTLP::Client.new(@url&.then { |url| OTLP::Endpoint.at(url) } || OTLP::Endpoint.from_environment)
      end

      def read(paths, format)
        data = @input.read(paths)
        data = @names.add_to(data) if @native && data.native_rows.any?
        Export.warnings(data).each { |warning| Warnings.say(warning) }
        no_clock = data.processes.any? { |process| process.metadata.empty? }
        Warnings.say "the trace has no wall clock, so the profile has no timestamps" if format == :otlp && no_clock
        data
      end
    end
  end
end
