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
        @json = @histogram = @native = false
        parser.on("--json", "Print JSON") { @json = true }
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
        raise UsageError, "--native does not go with --by or --histogram" if @native && (@histogram || @by.any?)

        %w[groups_text report_hash report_text].each { |file| require_relative "../output/#{file}" }
        by = (@histogram && @by.empty?) ? [:state] : @by #: Array[ReportData::dimension]
        data = @input.read(paths, by:, span: @span, steps: Prediction::MOST_STEPS_IN_A_REPORT)
        $stdout.write(render(@native ? @names.add_to(data) : data))
      end

      def render(data)
        return "#{Terminal.json(ReportHash.of(data, top: @top))}\n" if @json
        return ReportText.new(ReportView.new(data, top: @top), io: $stdout).to_s if data.by.empty?

        groups = GroupsText.new(data, io: $stdout, top: @top)
        @histogram ? groups.histograms : groups.table
      end
    end
  end
end
