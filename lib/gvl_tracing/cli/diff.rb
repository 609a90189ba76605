# frozen_string_literal: true

module GvlTracing
  module CLI
    # Compares two traces, and fails on a regression if asked to.
    class Diff < Command
      describe "diff", position: 50, summary: "Compare waiting and blame between two traces",
        usage: "diff BEFORE AFTER [options]", example: "gvl-tracing diff main.json branch.json --fail-over 50%"

      private

      def define_options(parser)
        @input = TraceInput.new
        @json = false
        @floor = 0.001r
        parser.on("--json", "Print JSON") { @json = true }
        parser.on("--fail-over PERCENT", "Exit with 1 if a span's waiting grew significantly, and by more") do |text|
          @limit = Values.percent(text)
        end
        parser.on("--min-change TIME", "Ignore smaller changes per instance (default: 1ms)") do |text|
          @floor = Values.seconds(text)
        end
        parser.on("--top N", "Show N spans and N lines") { |text| @top = Values.count(text) }
        @input.define_options(parser, pid: false)
      end

      def perform(paths)
        raise UsageError, "name two traces: BEFORE and AFTER" unless paths.size == 2
        raise UsageError, "standard input can be read only once" if paths.all?("-")

        %w[comparison findings].each { |file| require_relative "../report/#{file}" }
        %w[comparison_hash comparison_text].each { |file| require_relative "../output/#{file}" }
        before, after = read(paths.fetch(0)), read(paths.fetch(1))
        comparison = Comparison.new(before, after, floor: (@floor * 1e9).to_f, limit: @limit)
        show(comparison)
        judge(comparison) if @limit
      end

      def read(path)
        data = @input.read([path])
        raise Error, "#{path}: the trace is empty" if data.recorded.zero?

        Findings.new(data).warnings.each { |warning| Warnings.say "#{Terminal.printable(path)}: #{warning}" }
        data
      end

      def show(comparison)
        json = Terminal.json(ComparisonHash.of(comparison, top: @top)) if @json
        $stdout.puts(json || ComparisonText.new(comparison, io: $stdout, top: @top).to_s)
        $stdout.flush
      rescue Errno::EPIPE
        nil # A reader that has seen enough must not turn a regression into a success.
      end

      # A gate that could test nothing has not passed.
      def judge(comparison)
        comparison.testable? or
          raise Error, "--fail-over needs a span that ran #{Comparison::FEWEST_INSTANCES} times in both traces"

        worst, *others = comparison.regressions
        return unless worst

        before, after = [worst.change.before, worst.change.after].map { |estimate| Units.time(estimate.mean) }
        more = " (and #{others.size} more)" if others.any?
        raise Error, %(regression: span "#{worst.span}" #{worst.metric} #{after} per instance, up from #{before}#{more})
      end
    end
  end
end
