# frozen_string_literal: true

module GvlTracing
  module CLI
    # Divides the slowest requests, jobs or other spans into parts, and names the cause of each wait.
    class Explain < Command
      DEFAULT_SLOWEST = 3
      MOST_SLOWEST = 1000

      describe "explain", position: 25, summary: "Say where each millisecond of the slowest requests went",
        usage: "explain TRACE... [options]   (- is standard input)",
        example: "gvl-tracing explain out.json --span 'Orders*' --slowest 5"

      private

      def define_options(parser)
        @input = TraceInput.new
        @json = false
        @slowest = DEFAULT_SLOWEST
        parser.on("--span GLOB", "Only spans whose name matches") { |glob| @span = glob }
        parser.on("--id ID", "Only the request or job with this id") { |id| @id = read_id(id) }
        parser.on("--slowest N", "How many to explain (default: #{DEFAULT_SLOWEST})") { |text| @slowest = read_count(text) }
        parser.on("--json", "Print JSON") { @json = true }
        @input.define_options(parser)
      end

      # As copied from a Rails log, whose tags are in brackets, or from Sidekiq's.
      def read_id(text)
        id = UTF8.of(text).strip.sub(/\A\[(.*)\]\z/, '\1').sub(/\A(?:jid=|JID-)/, "")
        id.empty? ? Values.refuse(text, "a request's or a job's id") : id
      end

      def read_count(text)
        count = Values.count(text)
        (count <= MOST_SLOWEST) ? count : Values.refuse(text, "at most #{MOST_SLOWEST}")
      end

      def perform(paths)
        raise UsageError, "name a trace, or - for standard input" if paths.empty?

        require_relative "../report/explanation"
        %w[explanation_hash explanation_text].each { |file| require_relative "../output/#{file}" }
        data = @input.read(paths, span: @span, slowest: @slowest, id: @id)
        raise Error, why_none(data) if data.slowest.instances.empty?

        explanation = Explanation.new(data)
        $stdout.puts(@json ? Terminal.json(ExplanationHash.of(explanation)) : ExplanationText.new(explanation, io: $stdout).to_s)
      end

      def why_none(data)
        return "the trace has no spans; Rails, Rack and Sidekiq get them ready made, and GvlTracing.span makes others" if data.spans.empty?
        return TraceInput.no_such_span(@span.to_s, data.span_names) unless @id

        "no request or job#{" in a span that matches #{@span}" if @span} has the id #{@id}; " \
          "a cluster has a trace for each worker, so name them all"
      end
    end
  end
end
