# frozen_string_literal: true

module GvlTracing
  module CLI
    # Joins traces on one clock, cuts a piece out of them, or closes one that was cut short.
    class Merge < Command
      describe "merge", position: 40, summary: "Join traces on one clock, or cut a piece out of one",
        usage: "merge TRACE... -o FILE [options]   (- is standard input or output)",
        example: "gvl-tracing merge out.json out.*.json -o all.json.gz"

      private

      def define_options(parser)
        parser.on("-o", "--output FILE", "The merged trace; gzipped if it ends in .gz") { |path| @output = path }
        parser.on("--from TIME", "Start this far in, as in 1.5 or 200ms") { |text| @from = Values.seconds(text) }
        parser.on("--to TIME", "End this far in") { |text| @to = Values.seconds(text) }
      end

      def perform(paths)
        output = @output
        raise UsageError, "name the traces to merge" if paths.empty?
        raise UsageError, "name the merged trace with -o FILE" if output.nil? || output.empty?
        raise UsageError, "--from must come before --to" if (to = @to) && (@from || 0) >= to

        require_relative "../traces/merger"
        require_relative "../traces/output_file"
        require_relative "../output/terminal/progress_bar"
        refuse_repeats(paths)
        warnings = OutputFile.write_trace(output, inputs: paths) { |io| merge(paths, io) }
        warnings.each { |warning| Warnings.say(warning) }
      end

      # Overlapping globs easily name a file twice, and its time would then count twice.
      def refuse_repeats(paths)
        files = paths.group_by { |path| (path == "-") ? path : File.stat(path).then { |stat| [stat.dev, stat.ino] } }
        repeated = files.values.find { |names| names.size > 1 }
        raise UsageError, "#{repeated.last} is named twice" if repeated
      end

      def merge(paths, io)
        Merger.allow_open_files(paths.size)
        TraceSource.open(paths) do |inputs|
          sizes = inputs.map(&:size)
          total = sizes.compact.sum if sizes.all?
          Terminal::ProgressBar.show do |bar|
            Merger.new(inputs, from: @from, to: @to).write(io) { |bytes_read| bar.update(bytes_read, total) }
          end
        end
      end
    end
  end
end
