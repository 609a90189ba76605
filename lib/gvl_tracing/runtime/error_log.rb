# frozen_string_literal: true

module GvlTracing
  # Says whether the lines that sinks write to standard error belong there.
  #
  # Every descendant inherits the GVL_TRACING_* variables, but one whose output the program captures must print nothing.
  # So VARIABLE says which process came first, and which file was its standard error.
  module ErrorLog
    VARIABLE = "GVL_TRACING_LOG"

    class << self
      # Of standard error, or 0 if it is closed.
      def inode
        STDERR.stat.ino # standard:disable Style/GlobalStdStream -- Sinks write to descriptor 2.
      rescue Own[IOError, SystemCallError]
        0
      end

      # For what a variable starts: the inode, or nil if this is a descendant whose standard error is not the log.
      def claim
        own = inode
        owner, owners_inode = ENV[VARIABLE]&.split(":")&.map(&:to_i)
        return (own if owners_inode == own) if owner && owner != Process.pid

        ENV[VARIABLE] = "#{Process.pid}:#{own}"
        own
      end

      # What a sink compares standard error with before each line. Only a forked child can have been captured since.
      def inode_to_check(inode) = Native.forks.positive? ? inode : 0
    end
  end
end
