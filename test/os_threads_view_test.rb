# frozen_string_literal: true

require_relative "test_helper"

class OsThreadsViewTest < GvlTest
  def test_the_view_is_absent_unless_asked_for
    assert_empty traced("Thread.new {}.join").trace.rows.select { |row| row["pid"] == 0 }
  end

  def test_each_hold_is_shown_on_the_native_thread_that_ran_it
    run = traced(<<~'RUBY', "os_threads_view_enabled: true")
      seen = Array.new(4) do |i|
        named_thread("worker #{i}") { Array.new(3) { sleep 0.003; spin 0.001; [Thread.current.name, Thread.current.native_thread_id, now].tap { spin 0.001 } } }
      end.flat_map(&:value)
      note(seen:)
    RUBY
    trace = run.trace
    title, *rows = trace.rows.select { |row| row["pid"] == 0 }
    assert_equal "OS threads view", title.dig("args", "name")
    assert_equal 5, trace.threads.size

    run[:seen].each do |name, os_thread_id, moment|
      opening = rows.reverse_each.find { |row| row["tid"] == os_thread_id && row["ts"] <= trace.time_of(moment) * 1000 }
      assert_match(/ \[#{trace.named(name).tid}\]\z/, opening&.[]("name"))
    end
    rows.group_by { |row| row["tid"] }.each_value { |own| assert_match(/\A(BE)+\z/, own.map { |row| row["ph"] }.join) }
  end

  repeat_under_mn_threads
end
