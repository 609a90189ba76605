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
    # @param native [Boolean] show native stacks, as `gvl-tracing report --native` does
    # @return [Report]
    # @raise [Error] if a file is no trace, or is damaged
    # @raise [SystemCallError] if a file cannot be opened
    def self.load(*paths, native: false)
      Check.boolean(:native, native)
      new(ReportLoader.new(steps: Prediction::MOST_STEPS_IN_A_REPORT).read(paths), native:)
    end

    def initialize(data, native: false)
      @data = data
      @native = native
    end

    # @return [Hash{Symbol => Object}] what `gvl-tracing report --json` prints; times are in milliseconds
    def to_h = ReportHash.of(shown)

    # @return [String] what `gvl-tracing report` prints
    def to_s = ReportText.new(ReportView.new(shown)).to_s

    # The report as a profile, for other tools.
    #
    # @param format [:pprof, :otlp, :folded]
    # @return [String] the bytes that `gvl-tracing export` writes
    # @raise [ArgumentError] for any other format
    def export(format)
      require_relative "output/export"
      Export.of(@data.native_rows.any? ? with_native : @data, format)
    end

    # @return [String] one line, since the data can be large
    def inspect
      "#<#{self.class} #{@data.threads.size} threads waited #{@data.waited / 1e9} s in #{@data.duration / 1e9} s>"
    end

    private

    def shown = @native ? with_native : @data

    # Naming runs other programs, so it waits until the names are needed.
    def with_native
      @with_native ||= begin
        require_relative "report/native/native_profile"
        NativeProfile.add_to(@data)
      end
    end
  end

  # Makes a Report of a ReportData. Only the gem has one of those, so the constructor is kept from users.
  # In the other order, YJIT would discard every compiled call of Class#new in the program.
  Report.private_class_method :new
  ReportFactory = Report.method(:new)
end
