# frozen_string_literal: true

module GvlTracing
  # One call of GvlTracing.measure. In a forked child it starts afresh, and so covers the child from the fork on.
  class Measurement < Recording
    def initialize(settings)
      super
      @thread = Thread.current
      @origin = nil
    end

    # Returns the ReportData of the block's run.
    def during
      begin
        start
        yield
      ensure
        Interrupts.deferred { stop }
      end
      tables = @sink&.rows(origin) or raise Error, "the measurement was lost, because recording could not go on"
      SummaryRows.new(tables).to_data
    ensure
      stop # What a trap handler raises cannot be deferred, and may have cut the first call short.
    end

    # It has no output to complete.
    def before_exit(ending) = nil

    private

    def description = "the measurement"

    def origin = @origin ||= Clock.nanoseconds

    def open_sink = Native::SummarySink.open(Metadata.trace_header(origin))

    # Only the thread that forked lives on, so only its blocks can end in the child.
    def restart(forked) = (attach if @thread.alive?)
  end
end
