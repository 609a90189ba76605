# frozen_string_literal: true

module GvlTracing
  # What GVL_TRACING_MONITOR starts: a monitor whose sink prints each interval on standard error.
  #
  # Every descendant inherits the variable, but one whose output the program captures must print nothing. So OWNER says
  # which process came first, and which file was its standard error.
  class MonitorLog < Recording
    OWNER = "GVL_TRACING_LOG"

    # `interval` is in nanoseconds.
    def self.start(interval)
      inode = STDERR.stat.ino # standard:disable Style/GlobalStdStream -- The sink writes to descriptor 2.
      owner, owners_inode = ENV[OWNER]&.split(":")&.map(&:to_i)
      is_descendant = owner && owner != Process.pid
      return if is_descendant && owners_inode != inode

      ENV[OWNER] = "#{Process.pid}:#{inode}" unless is_descendant
      new(interval, inode).start
    end

    def initialize(interval, inode)
      super(Recorder::Settings.new)
      @interval = interval
      @inode = inode
    end

    private

    def description = "the monitor"

    def open_sink
      log_inode = Native.forks.positive? ? @inode : 0
      Native::MonitorLog.open({**Metadata.trace_header, interval: @interval, log_inode:})
    end
  end
end
