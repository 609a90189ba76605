# frozen_string_literal: true

require_relative "test_helper"

# What stands between the program and the callbacks that the frameworks' hooks run.
class GuardTest < GvlTest
  def test_faulty_code_is_warned_of_once_and_an_exit_passes
    run = scenario(<<~RUBY)
      guard = GvlTracing.const_get(:Guard)
      note values: Array.new(2) { guard.protect("naming") { raise NotImplementedError, "not yet" } }
      guard.protect("leaving") { exit }
      note reached: true
    RUBY

    assert_equal [[nil, nil], nil], [run[:values], run[:reached]]
    assert_equal "gvl-tracing: naming failed with NotImplementedError: not yet (said only once)\n", run.output
  end
end
