# frozen_string_literal: true

require "test_helper"
require_relative "../support/other_gems"
require_relative "../support/real_culprits"

# Calls of Ruby's own and of real gems, each a little over 20 ms long. TESTOPTS=-v prints the shares.
class RealCulpritsTest < GvlTest
  LINE = "action.rb:2"
  MODES = (RUBY_VERSION < "3.3") ? {interpreter: []} : {interpreter: [], yjit: ["--yjit"]}

  RealCulprits::ALL.to_a.product(MODES.to_a) do |(name, culprit), (mode, flags)|
    define_method(:"test_#{name}_#{mode}") do
      run = scenario("require #{File.expand_path("../support/real_culprits", __dir__).dump}\nRealCulprits.run(:#{name})",
        flags: flags + OtherGems.flags("culprits"))
      rows = run[:blame].reject { |row| row[:kind] == "descheduled" }
      right, wrong = shares(rows, run[:folded], culprit.method_name)
      print format(" [%.0f ms: %.1f%% right, %.1f%% wrong] ", run[:shortest] * 1000, right * 100, wrong * 100) if ENV["TESTOPTS"]

      assert_operator wrong, :<=, 0.02, rows
      next if RUBY_VERSION < "3.3"

      # A call goes unnamed if the process that reads stacks has no CPU. So the runner starts no other test meanwhile.
      busy = 1 - rows.sum { |row| row[:caused_ms] } / run[:blame].sum { |row| row[:caused_ms] }
      assert_operator right, :>=, 0.9 - busy, "#{rows}\n#{run[:folded]}"
      assert_equal LINE, rows.first[:location]
      assert_match pattern_of(culprit.method_name), rows.first[:callee]
    end
  end

  private

  # A module function's label has either mark.
  def pattern_of(method_name) = Regexp.new(Regexp.escape(method_name).sub(/\\[.#]/, "[.#]"))

  # A row has all of its line's time, so the share of the method itself comes from the stacks. A collection that
  # other code sets off is truly that code's.
  def shares(rows, folded, method_name)
    share = ->(some) { some.sum { |row| row[:caused_ms] } / rows.sum { |row| row[:caused_ms] } }
    stacks = folded.lines.grep_v(/descheduled|throttled/)
    in_method = stacks.grep(pattern_of(method_name)).grep_v(/at or before/)
    by_method = in_method.sum { |line| line[/\d+$/].to_f } / stacks.sum { |line| line[/\d+$/].to_f }
    on_line, elsewhere = rows.select { |row| row[:location] || row[:method] }.partition { |row| row[:location] == LINE }
    [[share.call(on_line), by_method].min, share.call(elsewhere.reject { |row| row[:kind] == "gc" })]
  end
end
