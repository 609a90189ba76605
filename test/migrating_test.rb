# frozen_string_literal: true

require_relative "test_helper"

# This gem's side of the differences that docs/migrating.md lists.
class MigratingTest < GvlTest
  def test_what_start_and_stop_return
    run = scenario(<<~RUBY)
      note start: GvlTracing.start("a.json"), stop: GvlTracing.stop
      note block: GvlTracing.start("b.json") { GvlTracing.stop; "value" }
    RUBY
    assert_equal [true, true, "value"], [run[:start], run[:stop], run[:block]]
  end

  def test_a_gz_name_is_gzipped
    assert_equal "\x1F\x8B".b, File.binread(scenario(%(GvlTracing.start("a.json.gz") {})).path("a.json.gz"), 2)
  end

  def test_errors_keep_their_classes
    run = scenario(<<~RUBY)
      calls = [-> { GvlTracing.start("no/a.json") }, -> { GvlTracing.start(nil) }, -> { GvlTracing.start("a.json", os_threads_view_enabled: nil) }]
      note errors: calls.map { |call| call.call rescue $!.class }
    RUBY
    assert_equal [Errno::ENOENT, TypeError, ArgumentError], run[:errors]
  end

  def test_the_other_gems_internals_are_absent
    run = scenario(<<~RUBY)
      note methods: %i[trim_all_seen_threads _thread_id_for _init_local_storage].select { |name| GvlTracing.respond_to?(name, true) }
      note extension: $LOAD_PATH.resolve_feature_path("gvl_tracing_native_extension")
    RUBY
    assert_equal [[], nil], [run[:methods], run[:extension]]
  end

  def test_ids_names_and_idle_threads
    rows = scenario(<<~RUBY).trace.rows
      idle = Thread.new { Queue.new.pop }
      Thread.pass until idle.stop?
      GvlTracing.start("out.json", os_threads_view_enabled: true) { Thread.new {}.join }
    RUBY
    names = rows.select { |row| row["name"] == "thread_name" }.to_h { |row| [row["tid"], row.dig("args", "name")] }
    assert_equal [1, 2, 3], names.keys.sort
    assert_equal "Main Thread", names[1]
    assert_match(/\A\S+:\d+\z/, names[2])

    own, os_view = rows.select { |row| row["ph"] == "B" }.partition { |row| row["pid"] != 0 }
    assert_equal ["waiting"], own.select { |row| row["tid"] == 2 }.map { |row| row["name"] }
    assert_equal %w[started_tracing running], own.select { |row| row["tid"] == 1 }.first(2).map { |row| row["name"] }
    assert_includes os_view.map { |row| row["name"] }, "Main Thread [1]"
  end

  def test_rows_are_balanced_in_strict_json
    rows = JSON.parse(File.read(traced("Thread.new { sleep 0.001 }.join").path("out.json")))
    rows.select { |row| %w[B E].include?(row["ph"]) }.group_by { |row| row["tid"] }.each_value do |own|
      assert_match(/\A(BE)+\z/, own.map { |row| row["ph"] }.join)
    end
  end
end
