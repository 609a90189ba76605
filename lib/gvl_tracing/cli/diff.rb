# frozen_string_literal: true

module GvlTracing
  module CLI
    # Compares two traces, and fails on a regression if asked to.
    class Diff < Command
      describe "diff", position: 50, summary: "Compare waiting and blame between two traces",
        usage: "diff BEFORE AFTER [options]", example: "gvl-tracing diff main.json branch.json --fail-over 50%"

      private

      def define_options(parser)
        require_relative "../report/comparison/gate"
        @input = TraceInput.new
        @json = @partial = false
        @metrics = []
        @floor = 0.001r
        parser.on("--json", "Print JSON") { @json = true }
        parser.on("--fail-over PERCENT", "Exit with 1 if a span's waiting grew significantly, and by more") do |text|
          @limit = Values.percent(text)
        end
        parser.on("--fail-on FIGURES", "Gate on all, or any of #{figures.join(",")} (default: waited,caused)") do |text|
          @metrics |= metrics(text)
        end
        parser.on("--allow-partial", "Let a run pass that was cut short or lacks many spans") { @partial = true }
        parser.on("--min-change TIME", "Ignore smaller changes per instance (default: 1ms)") do |text|
          @floor = Values.seconds(text)
        end
        parser.on("--top N", "Show N spans and N lines") { |text| @top = Values.count(text) }
        @input.define_options(parser, pid: false)
      end

      def figures = Comparison::Gate::FIGURES.keys

      def metrics(text)
        words = text.b.split(",").map(&:strip).flat_map { |word| (word == "all") ? figures : [word] }
        Values.refuse(text, "all, or any of #{figures.join(",")}") if words.empty? || (words - figures).any?
        Comparison::Gate::FIGURES.fetch_values(*words)
      end

      def perform(paths)
        raise UsageError, "name two traces: BEFORE and AFTER" unless paths.size == 2
        raise UsageError, "standard input can be read only once" if paths.all?("-")
        raise UsageError, "--fail-on and --allow-partial need --fail-over" if !@limit && (@partial || @metrics.any?)

        require_relative "../report/findings"
        %w[comparison_hash comparison_text].each { |file| require_relative "../output/#{file}" }
        comparison = Comparison.new(read(paths.fetch(0)), read(paths.fetch(1)), floor: (@floor * 1e9).to_f)
        metrics = @metrics.empty? ? Comparison::GVL_METRICS : @metrics
        gate = @limit&.then { |limit| Comparison::Gate.new(comparison, limit:, metrics:, partial: @partial) }
        show(comparison, gate)
        judge(gate) if gate
      end

      def read(path)
        data = @input.read([path])
        raise Error, "#{path}: the trace is empty" if data.recorded.zero?

        Findings.new(data).warnings.each { |warning| Warnings.say "#{Terminal.printable(path)}: #{warning}" }
        data
      end

      def show(comparison, gate)
        json = Terminal.json(ComparisonHash.of(comparison, gate:, top: @top)) if @json
        $stdout.puts(json || ComparisonText.new(comparison, io: $stdout, top: @top).to_s)
        $stdout.flush
      rescue Errno::EPIPE
        nil # A reader that has seen enough must not turn a regression into a success.
      end

      def judge(gate)
        failure = gate.failure
        raise Error, failure if failure

        gate.warnings.each { |message| Warnings.say(Terminal.printable(message)) }
      end
    end
  end
end
