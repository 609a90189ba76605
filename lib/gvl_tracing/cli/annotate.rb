# frozen_string_literal: true

module GvlTracing
  module CLI
    # Disassembles one native function of a trace.
    class Annotate < Command
      describe "annotate", position: 65, summary: "Show a native function's instructions, source lines and samples",
        usage: "annotate TRACE [SYMBOL] [options]   (default: the most sampled function)",
        example: "gvl-tracing annotate out.json parse_row --intel"

      private

      def define_options(parser)
        @input = TraceInput.new
        @names = NativeNames.new
        @intel = false
        parser.on("--intel", "Use Intel's syntax for x86") { @intel = true }
        @names.define_options(parser)
        @input.define_options(parser)
      end

      def perform(operands)
        path, name = operands
        raise UsageError, "name a trace, or - for standard input" unless path
        raise UsageError, "name one trace and at most one symbol; `merge` joins traces" if operands.size > 2

        %w[report/native/annotation output/annotation_text].each { |file| require_relative "../#{file}" }
        data = @input.read([path])
        Symbolizer.open(@names.debug_folders) do |symbolizer|
          annotation = Annotation.new(data, symbolizer, name: name && UTF8.of(name), intel: @intel)
          $stdout.write(AnnotationText.new(annotation, io: $stdout).to_s)
        end
      end
    end
  end
end
