# frozen_string_literal: true

require_relative "../../output/report_page"
require_relative "../../traces/output_file"
require_relative "../../traces/traced_code"

module GvlTracing
  class Suite
    # Writes a run's traces as one HTML page, for CI to keep.
    module Page
      def self.publish(traces, path, io)
        data = ReportLoader.new(slowest: ReportPage::ROWS, histories: true).read(traces)
        OutputFile.write(path) { |file| file.write(ReportPage.render(data, code: TracedCode.new(data), traces:)) }
        io.puts Terminal.printable("The page is #{UTF8.relative(path, Dir.pwd)}.")
      end
    end
  end
end
