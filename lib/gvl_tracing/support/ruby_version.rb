# frozen_string_literal: true

module GvlTracing
  # How the scheduler and sampling differ between Rubies. The version may be a traced process's, and not this one's.
  class RubyVersion
    DEFAULT_TIMESLICE_MS = 100

    # `version` is as in RUBY_VERSION, or nil for another tool's file.
    def initialize(version)
      @series = version.to_s.match(/\A(\d+)\.(\d+)/)&.captures&.map(&:to_i)
    end

    def known? = !@series.nil?

    # Ruby 3.2 can be sampled only as a timeslice ends, and so only while another thread waits.
    def samples_any_hold? = at_least?(3, 3)

    # Every 10 ms, where Ruby 3.2 ticks once in a timeslice.
    def ticks_often? = at_least?(3, 3)

    def honours_low_priority? = at_least?(3, 3)

    # RUBY_THREAD_TIMESLICE.
    def honours_timeslice_variable? = at_least?(3, 4)

    private

    def at_least?(*series) = ((@series <=> series) || -1) >= 0
  end
end
