# frozen_string_literal: true

require_relative "output/report_hash"
require_relative "output/report_text"

module GvlTracing
  # Who made whom wait, in trace files or in a stretch of this process's life.
  class Report
    # Reads traces, of this gem or of the gvl-tracing gem, into one report. A file that was cut short is read up to the
    # cut, with a warning.
    #
    # @param paths [Array<String, Pathname>] plain or gzipped files; `"-"` is standard input
    # @return [Report]
    # @raise [Error] if a file is no trace, or is damaged
    # @raise [SystemCallError] if a file cannot be opened
    def self.load(*paths) = new(ReportLoader.new(steps: Prediction::MOST_STEPS_IN_A_REPORT).read(paths))

    def initialize(data)
      @data = data
    end

    # @return [Hash{Symbol => Object}] what `gvl-tracing report --json` prints; times are in milliseconds
    def to_h = ReportHash.of(@data)

    # @return [String] what `gvl-tracing report` prints
    def to_s = ReportText.new(ReportView.new(@data)).to_s

    # The report as a profile, for other tools.
    #
    # @param format [:pprof, :otlp, :folded]
    # @return [String] the bytes that `gvl-tracing export` writes
    # @raise [ArgumentError] for any other format
    def export(format)
      require_relative "output/export"
      Export.of(@data, format)
    end

    # @return [String] one line, since the data can be large
    def inspect
      "#<#{self.class} #{@data.threads.size} threads waited #{@data.waited / 1e9} s in #{@data.duration / 1e9} s>"
    end
  end

  # Makes a Report of a ReportData. Only the gem has one of those, so the constructor is kept from users.
  ReportFactory = Report.method(:new)
  Report.private_class_method :new
end
