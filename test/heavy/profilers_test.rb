# frozen_string_literal: true

require "test_helper"
require_relative "../support/other_gems"

# Real profilers, which use the same thread and GC hooks, postponed jobs and signals.
class ProfilersTest < GvlTest
  WORK = <<~RUBY
    def work = Array.new(2) { |index| named_thread("worker \#{index}") { spin 0.15; GC.start; naps 2 } }.each(&:join)
    def trace(&) = GvlTracing.start("out.json", &)
  RUBY

  {
    vernier: "Vernier.profile(&).threads.values.sum { |thread| thread[:samples].size }",
    stackprof: "StackProf.run(mode: :cpu, &)[:samples]"
  }.each do |profiler, samples|
    {around: "profile { trace { work } }", inside: "trace { profile { work } }"}.each do |place, code|
      define_method("test_#{profiler}_#{place}_a_trace") do
        run = scenario(<<~RUBY, flags: OtherGems.flags("profilers"))
          require "#{profiler}"
          #{WORK}
          def profile(&) = note(samples: #{samples})
          #{code}
        RUBY
        trace = run.trace

        assert_operator run[:samples], :>, 0
        assert_equal [2, 2], Array.new(2) { |index| trace.named("worker #{index}").count("sleeping") }
        assert_empty trace.overlaps
      end
    end
  end
end
