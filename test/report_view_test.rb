# frozen_string_literal: true

require "test_helper"
require_relative "support/command_line"
require_relative "../lib/gvl_tracing"
require_relative "../lib/gvl_tracing/report/report_view"
require_relative "../lib/gvl_tracing/integrations/suite"
require_relative "../lib/gvl_tracing/integrations/suite/ranking"
require_relative "../lib/gvl_tracing/integrations/suite/summary"

class ReportViewTest < GvlTest
  include CommandLine

  def test_texts_are_whole_and_unescaped_and_times_are_numbers
    name = "<b>\e#{"n" * 200}"
    view = view_of(scripted(names: [name, "victim"]) { span(name) { hold(300, kind: "c_call") } })
    row = view.blame.rows.first

    assert_equal :contended, view.verdict.kind
    assert_equal [300_000_000, name, [name]], [row.caused, row.span, row.threads]
    assert_equal [name, name], [view.spans.rows.first.name, view.threads.rows.first.name]
    assert_includes view.findings.rows.first.message, name
  end

  def test_chooses_the_worst_rows_and_counts_the_rest
    path = scripted { (1..5).each { |number| span("span #{number}") { hold(100 * number) } } }

    assert_equal ["span 5", "span 4", "span 3"], view_of(path).spans.rows.map(&:name)
    assert_equal [["span 5"], 5], view_of(path, top: 1).blame.then { |blame| [blame.rows.map(&:span), blame.total] }
  end

  def test_every_output_words_a_caveat_as_the_finding_does
    path = scripted { hold(5) && lose(9) && pass(5) }
    message = view_of(path).findings.rows.find { |finding| finding.kind == :lost_events }.message
    suite = GvlTracing.const_get(:Suite)
    summary, = capture_io { suite::Summary.new(suite::Ranking.new([path])).publish("#{scratch}/summary.json", $stdout) }

    assert_includes summary, message
    assert_includes gvl_tracing("report", path, "--by", "state").out, message
    assert_includes gvl_tracing("diff", path, path).err, message
    assert_includes gvl_tracing("export", path, "-f", "folded", "-o", "profile").err, message
  end

  private

  def view_of(path, top: nil) = GvlTracing.const_get(:ReportView).new(GvlTracing.const_get(:ReportLoader).new.read([path]), top:)
end
