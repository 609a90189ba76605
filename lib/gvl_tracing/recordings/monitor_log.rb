# frozen_string_literal: true

require_relative "../runtime/error_log"

module GvlTracing
  # What GVL_TRACING_MONITOR starts: a monitor whose sink prints each interval on standard error.
  class MonitorLog < Recording
    # `interval` is in nanoseconds.
    def self.start(interval)
      inode = ErrorLog.claim
      new(interval, inode).start if inode
    end

    def initialize(interval, inode)
      super(Recorder::Settings.new)
      @interval = interval
      @inode = inode
    end

    private

    def description = "the monitor"

    def open_sink
      Native::MonitorLog.open({**Metadata.trace_header, interval: @interval, log_inode: ErrorLog.inode_to_check(@inode)})
    end
  end
end
