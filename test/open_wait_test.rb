# frozen_string_literal: true

require_relative "test_helper"
require_relative "support/stalling"

class OpenWaitTest < GvlTest
  def test_an_interval_inside_one_wait_gives_that_wait_as_the_longest
    run = scenario(<<~RUBY)
      #{Stalling.require_helpers}
      reports = []
      monitor = GvlTracing.monitor(interval: 0.1) { |report| reports << report }
      serve("victim")
      Hog.keep_gvl(0.6)
      monitor.stop
      inside = reports.find do |report|
        waits = report.to_h[:threads].filter_map { |thread| thread[:states][:wants_gvl] }
        waits.any? && waits.all? { |wait| wait[:count].zero? } && waits.any? { |wait| wait[:total_ms] >= 99 }
      end
      note text: inside.to_s
    RUBY
    assert_match(/the longest wait was (\d{3} ms|[\d.]+ s) so far \(/, run[:text])
  end
end
