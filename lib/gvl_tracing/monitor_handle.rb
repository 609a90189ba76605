# frozen_string_literal: true

module GvlTracing
  # What {GvlTracing.monitor} returns.
  class MonitorHandle < Handle
    # @return [Report] everything from the monitor's start until now, or until {#stop}. It does not end the interval.
    def report = run.report

    # @return [Float] seconds that all threads have waited for the GVL since the monitor's start
    def waited = run.gauges[0] / 1e9

    # @return [Float] seconds that the calling thread has waited since then
    # @raise [Error] after {#stop}
    def thread_waited
      loop do
        raise Error, "the monitor has stopped; its report has each thread's waiting" unless run.active?

        nanoseconds = run.gauges[2]
        return nanoseconds / 1e9 if nanoseconds
      end
    end

    # @return [Integer] how many threads wait for the GVL now
    def waiting = run.gauges[1]

    private

    def run = @activity.current_run
  end
  private_constant :MonitorHandle
end
