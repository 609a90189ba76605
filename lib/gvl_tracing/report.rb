# frozen_string_literal: true

module GvlTracing
  # Who made whom wait, in trace files or in a stretch of this process's life.
  class Report
    autoload :Findings, "#{__dir__}/report/findings"
    autoload :Text, "#{__dir__}/output/text"
    autoload :GroupsText, "#{__dir__}/output/groups_text"
    autoload :Export, "#{__dir__}/output/export"
    private_constant :Findings, :Text, :GroupsText, :Export

    # Reads traces, of this gem or of the gvl-tracing gem, into one report. A file that was cut short is read up to the
    # cut, with a warning.
    #
    # @param paths [Array<String, Pathname>] plain or gzipped files; `"-"` is standard input
    # @return [Report]
    # @raise [Error] if a file is no trace, or is damaged
    # @raise [SystemCallError] if a file cannot be opened
    def self.load(*paths) = new(ReportLoader.new.read(paths))

    private_class_method :new

    def initialize(data)
      @data = data
    end

    # @return [Hash{Symbol => Object}] what `gvl-tracing report --json` prints; times are in milliseconds
    def to_h = ReportHash.of(@data).merge(findings: Findings.of(@data).map(&:to_h))

    # @return [String] what `gvl-tracing report` prints
    def to_s = Text.new(@data).to_s

    # The report as a profile, for other tools.
    #
    # @param format [:pprof, :otlp, :folded]
    # @return [String] the bytes that `gvl-tracing export` writes
    # @raise [ArgumentError] for any other format
    def export(format) = Export.of(@data, format)

    # @return [String] one line, since the data can be large
    def inspect = "#<#{self.class} #{@data.threads.size} threads waited #{@data.waited / 1e9} s in #{@data.duration / 1e9} s>"

    private

    def otlp_requests(max_bytes) = Export::OTLPProfiles.new(@data).requests(max_bytes)
  end
end
