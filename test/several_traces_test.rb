# frozen_string_literal: true

require "zlib"
require_relative "test_helper"
require_relative "support/command_line"

class SeveralTracesTest < GvlTest
  include CommandLine

  THEIRS = "#{ROOT}/test/fixtures/gvl_tracing_gem.json"

  def test_a_file_counts_once_under_any_name
    [job("ours.json"), THEIRS].each_with_index do |trace, index|
      File.symlink(trace, link = File.join(scratch, "link#{index}.json"))
      File.binwrite(copy = File.join(scratch, "copy#{index}.json.gz"), Zlib.gzip(File.read(trace)))
      result = gvl_tracing("report", "--json", trace, trace, link, copy, "-", stdin: File.read(trace))
      assert_equal report(trace), result.json
      assert_equal 4, result.err.scan("they count once").size
      assert_equal folded(trace), folded(trace, copy)
    end
  end

  def test_a_merged_file_counts_once_beside_its_inputs
    parts = [job("a.json"), job("b.json", pid: 8, origin: 5), job("c.json", origin: 900), THEIRS]
    gvl_tracing("merge", *parts, "-o", "all.json")
    [["all.json"], ["all.json", *parts], [*parts, "all.json"]].each { |paths| assert_equal totals(*parts), totals(*paths) }
  end

  def test_pieces_and_the_whole_count_once_in_any_order
    whole = scripted("whole.json") { 10.times { span("job") { hold(9.99) } } }
    pieces = [%w[15ms 35ms], %w[25ms 45ms], %w[65ms 85ms]].map do |from, to|
      "#{from}.json".tap { |piece| gvl_tracing("merge", whole, "--from", from, "--to", to, "-o", piece) }
    end
    [[*pieces, whole], [whole, *pieces], [*pieces.reverse, whole]].each do |paths|
      assert_equal totals(whole), totals(*paths)
      assert_equal totals(whole, "--from", "20ms", "--to", "70ms").except(:spans), totals(*paths, "--from", "20ms", "--to", "70ms").except(:spans)
    end
    assert_equal totals(whole, "--thread", "vic*"), totals(*pieces, whole, "--thread", "vic*")
  end

  def test_overlapping_dumps_are_one_process_whose_spans_count_once
    run = scenario(<<~RUBY)
      flight = GvlTracing.flight_recorder("dumps")
      GvlTracing.span("outer") do
        note dumps: Array.new(3) { GvlTracing.span("step") { sleep 0.01 }; File.expand_path(flight.dump) }
      end
    RUBY
    gvl_tracing("merge", *run[:dumps], "-o", "all.json")
    last = report(run[:dumps].last)
    [run[:dumps], ["all.json"]].each do |paths|
      all = report(*paths)
      assert_equal({"outer" => 1, "step" => 3}, all[:spans].to_h { |span| span.values_at(:name, :count) })
      assert_equal [1, *last.values_at(:duration_ms, :held_ms)], [all[:processes].size, *all.values_at(:duration_ms, :held_ms)]
    end
    assert_equal last[:threads].size, report(*run[:dumps])[:threads].size
    assert_equal [3, 3], gvl_tracing("diff", "--json", "all.json", run[:dumps].last).json[:spans].find { |span| span[:name] == "step" }.values_at(:before_count, :after_count)
  end

  def test_other_processes_with_the_same_pid_all_count
    others = [{pid_namespace: 2}, {host: "web-2"}, {boot_id: "2"}, {origin: 50}].map.with_index { |facts, index| job("#{index}.json", **facts) }
    result = gvl_tracing("report", "--json", job("first.json"), *others)
    assert_equal [5, 50.0, ""], [result.json[:spans].first[:count], result.json[:waited_ms], result.err]
  end

  def test_separate_runs_have_a_true_duration_and_are_named
    paths = [job("new.json", origin: 2000), job("old.json")]
    both = report(*paths)
    assert_equal 2010.01, both[:duration_ms]
    assert_equal [[0.0, 10.01, [7]], [2000.0, 10.01, [7]]], both[:runs].map(&:values)
    assert_match(/Traced +2.01 s over 2 separate runs, 4 threads, Ruby/, gvl_tracing("report", *paths).out)
    assert_match(/2 separate runs/, gvl_tracing("export", *paths, "-f", "folded", "-o", "-").err)
    assert_in_delta 2 / 0.02002, report(*paths, "--by", "state")[:groups].find { |group| group[:key][:state] == "wants_gvl" }[:per_second]

    from = both[:findings].find { |finding| finding[:kind] == "separate_runs" }[:advice][/--from (\w+)/, 1]
    assert_equal totals("new.json"), totals(*paths, "--from", from)
  end

  def test_workers_with_origins_of_their_own_are_one_run
    workers = report(job("a.json"), job("b.json", pid: 8, origin: 4))
    assert_equal [{from_ms: 0.0, duration_ms: 14.01, pids: [7, 8]}], workers[:runs]
    refute_includes workers[:findings].map { |finding| finding[:kind] }, "separate_runs"
  end

  private

  def job(name, **options) = scripted(name, **options) { span("job") { hold(10) } }

  def report(*arguments) = gvl_tracing("report", "--json", *arguments).json

  def folded(*paths) = gvl_tracing("export", *paths, "-f", "folded", "-o", "-").out

  def totals(*arguments)
    all = report(*arguments)
    spans = all[:spans].map { |span| span.slice(:name, :count, :total_ms, :caused_ms) }
    all.slice(:duration_ms, :waited_ms, :held_ms, :unattributed_ms).merge(spans:)
  end
end
