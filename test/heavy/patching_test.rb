# frozen_string_literal: true

require "test_helper"

class PatchingTest < GvlTest
  def test_sites_are_switched_100_000_times_under_busy_threads_and_ractors
    run = scenario(<<~RUBY, timeout: 300)
      Warning[:experimental] = false
      def write_for_ever = File.open(File::NULL, "w") { |null| loop { null.syswrite("x") } }

      native = GvlTracing.const_get(:Native)
      GvlTracing.start(File::NULL, backend: :jmp)
      2.times { Ractor.new { write_for_ever } }
      2.times { Thread.new { write_for_ever } }
      sleep 0.05
      errors = Array.new(100_000) do |cycle|
        Thread.pass if cycle % 500 == 0
        [native.set_patch_points(false), native.set_patch_points(true)]
      end
      GvlTracing.stop
      note errors: errors.flatten.tally
      exit!(true)
    RUBY

    assert_equal({0 => 200_000}, run[:errors])
  end
end
