# frozen_string_literal: true

require_relative "test_helper"
require_relative "support/native_code"

# test/heavy/native_*_test.rb have the rest: real libraries, damaged ones, exports, branches and floods.
class NativeTest < GvlTest
  include NativeCode

  CAUGHT = 'def caught = File.read("/proc/self/status")[/^SigCgt:\s*(\h+)/, 1].hex >> 33 << 33' # glibc has 32 and 33.

  def test_names_the_hot_function_its_line_and_its_callers
    needs :native_stacks
    flags = (RUBY_VERSION < "3.3") ? [] : ["--yjit", "--yjit-call-threshold=1"]
    trace = recorded("def work = Digester.digest(#{LONG}).itself\nwork", flags:).path("out.json")
    report = native_report(trace)
    row = report[:blame].find { |one| one[:kind] == "c_call" }
    stack = row[:native].drop_while { |frame| frame[:inlined] }

    assert_equal ["scenario.rb:4", "Digester.digest"], row.values_at(:location, :method)
    assert_equal({"scramble" => "calls stir", "digest_block" => "calls scramble", "digest" => "calls digest_block"}.map { |name, comment|
      [name, NativeCode.library("digester"), "#{SOURCES}/digester.c", line_of(comment)]
    }, stack.map { |frame| frame.values_at(:symbol, :library, :file, :line) })
    assert_empty report[:notes]
  end

  def test_a_handler_is_installed_only_while_a_recording_wants_one_and_leaves_others_alone
    needs :native_stacks
    run = scenario(<<~RUBY)
      #{CAUGHT}
      trap(63) { note disturbed: true }
      before = caught
      added = -> { (caught ^ before).bit_length }
      GvlTracing.measure { note off: added.call }
      GvlTracing.measure(native: true) do
        note on: added.call
        GvlTracing.measure(signals: false) { note forbidden: added.call }
        Process.wait(fork { note child: added.call; exit!(true) })
      end
      note after: added.call
    RUBY
    assert_equal [0, 62, 0, 62, 0, nil], %i[off on forbidden child after disturbed].map { |key| run[key] }
  end

  def test_options_that_rule_out_native_stacks_are_refused
    run = scenario(<<~RUBY)
      options = [{native: true, signals: false}, {branches: true, stacks: false}, {native: 1}]
      note errors: options.map { |one| GvlTracing.start("out.json", **one) rescue $!.message }, files: Dir["*.json"]
    RUBY
    assert_equal [*["native stacks need `stacks` and `signals` to be on"] * 2, "native must be true or false, not 1"], run[:errors]
    assert_empty run[:files]
  end

  def test_a_trace_without_native_samples_says_so
    trace = scripted { hold(50) }
    assert_match(/has no native stacks. Record with `native: true`/, native_report(trace)[:notes].join)
    assert_refuses(/has no native stacks/, "annotate", trace)
  end
end
