# frozen_string_literal: true

require "open3"
require "test_helper"
require "support/stalling"

# Authors of C extensions run their suites under Valgrind, which knows only the usual forms of `clone`.
class ValgrindTest < GvlTest
  def test_a_program_that_stalls_runs_to_its_end_and_the_stall_is_named
    File.write("#{scratch}/stall.rb", <<~RUBY)
      require "gvl-tracing"
      #{Stalling.require_hog}
      Thread.new { loop { sleep 0.001 } }
      report = GvlTracing.measure { 3.times { sleep(0.05).then { Hog.block(0.3) } } }
      puts report.to_h[:blame].filter_map { _1[:method] }
    RUBY
    output, status = Open3.capture2e("valgrind", "--tool=none", "--quiet", RbConfig.ruby, "-I#{ROOT}/lib", "stall.rb", chdir: scratch)

    assert_predicate status, :success?, output
    assert_includes output, "Hog.block"
  end
end
