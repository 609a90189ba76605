# frozen_string_literal: true

module GvlTracing
  # One call of GvlTracing.measure. In a forked child it starts afresh, and so covers the child from the fork on.
  class Measurement
    def initialize(settings)
      @settings = settings
      @thread = Thread.current
      @origin = Monotonic.nanoseconds
      @forks = Native.forks
      @sink = nil
    end

    # Returns the ReportData of the block's run.
    def during
      begin
        Thread.handle_interrupt(Object => :never) { start }
        yield
      ensure
        finish
      end
      tables = @sink&.rows(@origin) or raise Error, "the measurement was lost, because recording could not go on"
      SummaryRows.new(tables).to_data
    ensure
      finish # What a trap handler raises cannot be masked, and may have cut the first call short.
    end

    def leave_process = nil

    # Only the thread that forked lives on, so only its blocks can end in the child.
    def continue_in_child
      return if @forks == Native.forks # Process.daemon has failed.

      @sink = nil
      Lifecycle.remove(self)
      start if @thread.alive?
    rescue SystemCallError => error
      Warnings.say "cannot go on measuring in process #{Process.pid}: #{error.message}"
    end

    private

    def start
      @forks = Native.forks
      Recorder.attach(@settings) { @sink = Native::SummarySink.open(Metadata.process_name, Metadata.of_process(@origin)) }
      Lifecycle.add(self)
    end

    def finish
      return unless @sink

      Thread.handle_interrupt(Object => :never) do
        Lifecycle.catch_up
        Lifecycle.remove(self)
        @sink&.detach
      end
    end
  end
  private_constant :Measurement
end
