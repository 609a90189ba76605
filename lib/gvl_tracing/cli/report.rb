# frozen_string_literal: true

module GvlTracing
  module CLI
    # Prints the verdict on some traces, or their slices grouped by keys.
    class Report < Command
      DIMENSIONS = SummaryRows::DIMENSIONS.freeze

      describe "report", position: 20, summary: "Say who made whom wait, and what to do about it",
        usage: "report TRACE... [options]   (- is standard input)",
        example: "gvl-tracing report out.json --by thread,state"

      private

      def define_options(parser)
        @input = TraceInput.new
        @by = []
        @names = NativeNames.new
        @json = @histogram = @html = @source = @native = false
        parser.on("--json", "Print JSON") { @json = true }
        parser.on("--html", "Write one HTML page, which opens offline") { @html = true }
        parser.on("-o", "--output FILE", "Where the page goes; - is standard output") { |path| @output = path }
        parser.on("--source", "Put the lines around each culprit in the page") { @source = true }
        parser.on("--by KEYS", "Group by any of #{DIMENSIONS.join(",")}") { |keys| @by |= dimensions(keys) }
        parser.on("--histogram", "Show each group's distribution (default: --by state)") { @histogram = true }
        parser.on("--top N", "Show N rows of each table") { |text| @top = Values.count(text) }
        parser.on("--span GLOB", "Only the waiting in spans whose name matches") { |glob| @span = glob }
        parser.on("--native", "Also show where inside long C calls the time went") { @native = true }
        @names.define_options(parser)
        @input.define_options(parser)
      end

      def dimensions(keys)
        names = keys.b.split(",").map { |name| name.strip.to_sym }
        (names.any? && (names - DIMENSIONS).empty?) ? names : Values.refuse(keys, "any of #{DIMENSIONS.join(",")}")
      end

      def perform(paths)
        raise UsageError, "name a trace, or - for standard input" if paths.empty?
        return write_page(paths) if @html
        raise UsageError, "#{@source ? "--source" : "--output"} needs --html" if @source || @output
        raise UsageError, "--native cannot go with --by or --histogram" if @native && (@histogram || @by.any?)

        %w[groups_text report_hash report_text].each { |file| require_relative "../output/#{file}" }
        by = (@histogram && @by.empty?) ? [:state] : @by #: Array[ReportData::dimension]
        data = @input.read(paths, by:, span: @span, steps: Prediction::MOST_STEPS_IN_A_REPORT)
        $stdout.write(render(named(data)))
      end

      def write_page(paths)
        output = @output or raise UsageError, "name the page with -o FILE"
        raise UsageError, "--html cannot go with --json, --by or --histogram" if @json || @histogram || @by.any?

        %w[output/report_page traces/output_file traces/traced_code].each { |file| require_relative "../#{file}" }
        OutputFile.write(output, inputs: paths) do |io|
          slowest = [@top || ReportPage::ROWS, Explain::MOST_SLOWEST].min
          data = @input.read(paths, span: @span, slowest:, histories: true, steps: Prediction::MOST_STEPS_IN_A_REPORT)
          code = TracedCode.new(data, folder: ("." if @source))
          io.write(ReportPage.render(named(data), code:, traces: paths, filters: @input.filters(span: @span), top: @top))
        end
      end

      def named(data) = @native ? @names.add_to(data) : data

      def render(data)
        return "#{Terminal.json(ReportHash.of(data, top: @top))}\n" if @json
        return ReportText.new(ReportView.new(data, top: @top), io: $stdout).to_s if data.by.empty?

        groups = GroupsText.new(data, io: $stdout, top: @top)
        @histogram ? groups.histograms : groups.table
      end
    end
  end
end
