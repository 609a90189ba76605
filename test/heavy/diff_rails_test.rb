# frozen_string_literal: true

require "test_helper"
require "support/command_line"
require "support/rails_app"

# `diff` as a gate on the example application.
class DiffRailsTest < GvlTest
  include CommandLine

  # Each run is a process of its own. They take turns, so that a change in the machine's load reaches them all alike.
  RUNS = <<~'RUBY'
    require_relative "config/environment"
    client = Rack::MockRequest.new(Rails.application)
    get = ->(path) { client.get(path).then { |response| response.ok? or raise response.body } }
    scores = Ranking.send(:remove_const, :SCORES)

    runs = [*0..10, "single", "doubled"].map do |name|
      IO.popen("-", "r+") or begin
        Ranking.const_set(:SCORES, scores.first((name == "doubled") ? 200_000 : 100_000))
        %w[/ranking /products].each(&get)
        GvlTracing.start("#{name}.json") do
          while $stdout.syswrite(".") && $stdin.gets == "turn\n"
            others = Array.new(2) { Thread.new { get.call("/products") } }
            get.call("/ranking")
            others.each(&:join)
          end
        end
        exit!(0)
      end
    end
    runs.each(&:readchar)
    # The doubling's pair gets five times the turns, so that a second's pause of the machine cannot drown it.
    18.times { (runs + runs.last(2) * 4).shuffle.each { |run| run.puts("turn") || run.readchar } }
    runs.each { |run| run.puts("stop") || run.close }
  RUBY

  def test_passes_ten_unchanged_pairs_and_flags_a_doubling
    app = RailsApp.new(scratch)
    app.write("runs.rb", RUNS)
    app.run("ruby", "runs.rb", env: {"RAILS_ENV" => "production"})

    (0..10).each_cons(2) do |before, after|
      result = gvl_tracing("diff", "#{before}.json", "#{after}.json", "--fail-over", "40%", "--fail-on", "all", status: nil)
      assert_equal 0, result.status, result.out + result.err
    end
    result = gvl_tracing("diff", "single.json", "doubled.json", "--fail-over", "40%", "--json", status: nil)
    assert_includes result.json[:regressions].map { |row| row.values_at(:span, :figure) }, %w[RankingsController#show caused], result.out
    assert_equal 1, result.status
  end
end
