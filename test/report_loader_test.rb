# frozen_string_literal: true

require_relative "test_helper"
require_relative "support/scripted_trace"
require "gvl-tracing"
require "pathname"
require "stringio"

class ReportLoaderTest < GvlTest
  Loader = GvlTracing.const_get(:ReportLoader)
  MS = 1_000_000

  # Each of `slices` is [tid, state, from, to], in milliseconds. Names come last, as the gvl-tracing gem writes them.
  def write(slices, names = {}, pid: 1, file: "#{pid}.json")
    rows = slices.flat_map { |tid, name, from, to| [{ph: "B", pid:, tid:, ts: from * 1000, name:}, {ph: "E", pid:, tid:, ts: to * 1000}] }
    rows = rows.sort_by.with_index { |row, index| [row[:ts], index] }
    rows += names.map { |tid, name| {ph: "M", pid:, tid:, name: "thread_name", args: {name:}} }
    File.join(scratch, file).tap { |path| File.write(path, "[\n#{rows.map { |row| JSON.generate(row) }.join(",\n")}\n]\n") }
  end

  # The hog holds the GVL for 100 ms, while the web thread waits for 90 and the job for 40.
  def contended(**options)
    slices = [[1, "running", 0, 100], [2, "waiting", 0, 10], [2, "wants_gvl", 10, 100], [3, "wants_gvl", 60, 100]]
    write(slices, {1 => "hog", 2 => "web 1", 3 => "job"}, **options)
  end

  def with_stdin(io)
    before, $stdin = $stdin, io
    yield
  ensure
    $stdin = before
  end

  def test_it_reports_exact_figures
    report = GvlTracing::Report.load(Pathname(contended)).to_h

    assert_equal({duration_ms: 100.0, complete: true, waited_ms: 130.0, unattributed_ms: 0.0}, report.slice(:duration_ms, :complete, :waited_ms, :unattributed_ms))
    assert_equal [["hog", 0.0, 130.0], ["web 1", 90.0, 0.0], ["job", 40.0, 0.0]], report[:threads].map { |row| row.values_at(:name, :waited_ms, :caused_ms) }
    assert_equal({count: 1, total_ms: 90.0, min_ms: 90.0, avg_ms: 90.0, max_ms: 90.0, p50_ms: 90.0, p99_ms: 90.0}, report[:threads][1][:states][:wants_gvl])
    assert_equal [["unknown", 130.0, [{pid: 1, tid: 1}]]], report[:blame].map { |row| row.values_at(:kind, :caused_ms, :threads) }
  end

  def test_files_add_up_and_a_pid_picks_among_them
    paths = [contended(pid: 1), contended(pid: 2), write([[1, "running", 1, 131], [2, "wants_gvl", 1, 131]], pid: 2, file: "again.json")]

    assert_equal [390 * MS, 8], Loader.new.read(paths).then { |data| [data.waited, data.threads.size] }
    assert_equal [1], Loader.new(pids: [1, 99]).read(paths).processes.map(&:pid)
    assert_equal 0, Loader.new(pids: []).read(paths).duration
  end

  def test_a_thread_glob_asks_who_made_those_threads_wait
    from_file = Loader.new(thread: "web*").read([contended])
    from_pipe = with_stdin(StringIO.new(File.read(contended))) { Loader.new(thread: "web*").read(["-"]) }

    [from_file, from_pipe].each do |data|
      assert_equal [90 * MS, 90 * MS], [data.waited, data.blame.sum(&:caused)]
      assert_equal({"hog" => [], "web 1" => %i[wants_gvl waiting]}, data.threads.to_h { |thread| [thread.name, thread.states.keys] })
    end
  end

  def test_a_time_range_clips
    data = Loader.new(from: 0.05, to: 0.07).read([contended])

    assert_equal [20 * MS, 30 * MS, ["hog", "web 1", "job"]], [data.duration, data.waited, data.threads.map(&:name)]
    assert_empty Loader.new(from: 5).read([contended]).threads
    assert_raises(ArgumentError) { Loader.new(from: 2, to: 1) }
  end

  def test_a_span_whose_end_was_lost_counts_only_up_to_the_gap
    path = ScriptedTrace.write(File.join(scratch, "gap.json")) do
      enter(1, "running")
      row("b", ts:, cat: "span", id2: {local: "1"}, name: "brief", args: {tid: 1, id: 1})
      pass(2)
      lose(1)
      pass(500)
    end

    assert_equal [["brief", 1, 2 * MS]], Loader.new.read([path]).spans.map { |span| [span.name, span.cut, span.total] }
  end

  def test_groups_span_files
    group, = Loader.new(by: %i[state]).read([contended(pid: 1), contended(pid: 2)]).groups

    assert_equal [{state: :wants_gvl}, 4, 260 * MS, 40.0], [group.key, group.slices.count, group.slices.sum, group.rate]
    assert_equal [{from: 2**25, count: 2}, {from: 2**26, count: 2}], group.slices.histogram
  end

  def test_threads_past_the_limit_are_folded_but_a_late_hog_is_not
    crowd = (1..26_000).flat_map { |tid| [[tid, "running", tid, tid + 1], [tid, "died", tid + 1, tid + 1]] }
    data = Loader.new.read([write(crowd + [[30_000, "running", 30_000, 30_050], [30_001, "wants_gvl", 30_000, 30_050]], {30_000 => "hog"})])

    assert_equal [:threads], data.folded
    assert_equal ["(other)", 1000], [data.threads.last.name, data.threads.last.states[:running].count]
    assert_equal ["hog"], data.blame.first.threads.map(&:name)
  end

  def test_a_cut_file_warns_and_is_incomplete
    path = contended
    File.truncate(path, File.size(path) - 20)

    assert_output("", /\Agvl-tracing: #{Regexp.escape(path)}: .*\n\z/) { refute GvlTracing::Report.load(contended(pid: 2), path).to_h[:complete] }
  end

  def test_errors_name_the_file_the_place_and_the_cause
    path = contended
    File.write(path, File.read(path).sub('"ts":60000', '"ts":"x"'))

    assert_match(/\A#{Regexp.escape(path)}: line 6\b.*`ts`/, assert_raises(GvlTracing::Error) { GvlTracing::Report.load(path) }.message)
    assert_raises(Errno::ENOENT) { GvlTracing::Report.load("#{path}.missing") }
    assert_raises(Errno::EISDIR) { GvlTracing::Report.load(scratch) }
    assert_raises(ArgumentError) { GvlTracing::Report.load }
  end

  def test_progress_is_told_and_may_interrupt
    path = contended
    told = catch(:stop) { Loader.new.read([path]) { |*progress| throw :stop, progress } }

    assert_equal [path, File.size(path), File.size(path)], told
  end
end
