# frozen_string_literal: true

require "test_helper"
require "support/footprint"

class ChurnTest < GvlTest
  def test_two_hundred_thousand_threads_leave_memory_flat
    run = scenario(<<~RUBY, flags: ["-r#{ROOT}/test/support/footprint"], timeout: 600)
      def churn(count) = (count / 20).times { |round| Array.new(20) { Thread.new {} }.each(&:join); GC.start if round % 125 == 0 }

      # The buffer is small enough for the first threads to touch all its pages.
      GvlTracing.start("out.json.gz", buffer_size: 2 << 20) do
        churn 20_000
        before = Footprint.take
        churn 180_000
        note growth: Footprint.take - before
      end
    RUBY
    deaths = Zlib::GzipReader.open(run.path("out.json.gz")) { |file| file.each_line.count { |row| row.include?('"died"') } }

    assert_equal 200_000, deaths
    assert_operator run[:growth].thread_objects, :<, 100
    assert_operator run[:growth].resident_kb, :<, 5000
  end
end
