# frozen_string_literal: true

require "test_helper"

class PatchingTest < GvlTest
  def test_patch_points_are_switched_100_000_times_under_busy_threads_and_ractors
    run = scenario(<<~RUBY, timeout: 300)
      Warning[:experimental] = false
      def write_for_ever(name)
        File.write("began.\#{name}", "")
        File.open(File::NULL, "w") { |null| loop { null.syswrite("x") } }
      end

      native = GvlTracing.const_get(:Native)
      GvlTracing.start(File::NULL, backend: :jmp)
      %w[a b].each { |name| Ractor.new(name) { write_for_ever(_1) } }
      %w[c d].each { |name| Thread.new { write_for_ever(name) } }
      sleep 0.001 until Dir["began.*"].size == 4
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
