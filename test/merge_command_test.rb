# frozen_string_literal: true

require "zlib"
require_relative "test_helper"
require_relative "support/command_line"
require_relative "support/workers"

class MergeCommandTest < GvlTest
  include CommandLine
  include Workers

  OURS = "#{ROOT}/test/fixtures/format_1.json"
  THEIRS = "#{ROOT}/test/fixtures/gvl_tracing_gem.json"
  MONOTONIC = 5_000_000_000
  WALL = 1_700_000_000_000_000_000

  def test_forked_workers_keep_their_sums_spans_and_blame
    parts = traces_of_workers
    rows = merge(*parts)
    assert_in_order rows
    assert_ids_apart rows
    assert_equal 3, rows.map { |row| row["pid"] }.uniq.size
    assert_equal figures(*parts), figures("all.json")
  end

  def test_a_single_trace_keeps_its_figures
    [OURS, THEIRS].each do |part|
      assert_ids_apart merge(part)
      assert_equal figures(part), figures("all.json")
    end
  end

  def test_one_boot_goes_by_the_monotonic_clock
    later = variant("later.json", pid: 300, origin_monotonic_ns: MONOTONIC + 7_000_001, origin_unix_ns: WALL + 90_000_000)
    assert_equal({100 => 0, 300 => 7000.001}, starts(merge(later, OURS)))
  end

  def test_a_monotonic_clock_that_stood_still_gives_way_to_the_wall_clock
    later = variant("later.json", pid: 300, origin_monotonic_ns: MONOTONIC + 1000, origin_unix_ns: WALL + 60_000_000_000)
    assert_equal({100 => 0, 300 => 60e6}, starts(merge(OURS, later)))
  end

  def test_another_host_goes_by_the_wall_clock_and_its_equal_pid_stays_apart
    rows = merge(OURS, variant("other.json", host: "web-2", boot_id: "2", origin_monotonic_ns: 1, origin_unix_ns: WALL - 4_000_000))
    assert_equal({100 => 4000, 10_000_001 => 0}, starts(rows))
    assert_ids_apart rows
    assert_equal [["Ruby threads view (3.4.8) on web-2", 100], ["Ruby threads view (3.4.8) on web-1", nil]],
      args_of(rows, "process_name", "name").first(2).zip(args_of(rows, "gvl_timeline", "original_pid"))
    assert_equal figures(OURS)[:threads].flat_map { |thread| [thread, thread] }, figures("all.json")[:threads]
  end

  def test_a_merged_trace_can_be_merged_again
    second, third = [1, 2].map { |n| variant("#{n}.json", pid: 300 * n, origin_monotonic_ns: MONOTONIC - n * 1_000_000) }
    gvl_tracing("merge", OURS, second, THEIRS, "-o", "some.json")
    rows = merge("some.json", third)
    assert_equal({100 => 2000, 300 => 1000, 600 => 0}, starts(rows))
    assert_in_order rows
    assert_ids_apart rows
    assert_equal figures(OURS, second, third, THEIRS), figures("all.json")
  end

  def test_a_trace_without_a_clock_starts_at_the_beginning_with_a_warning
    assert_match(/gem\.json: it does not say when it was recorded/, gvl_tracing("merge", OURS, THEIRS, "-o", "all.json").err)
  end

  def test_any_range_has_the_states_that_the_whole_had_in_it
    random = Random.new(Minitest.seed)
    gvl_tracing("merge", OURS, variant("later.json", pid: 300, origin_monotonic_ns: MONOTONIC + 9_000_000), "-o", "whole.json")
    ranges = Array.new(4) { (0..39_000).to_a.sample(2, random:).sort } << [21_000, 23_000]
    ranges.each do |from, to|
      range = ["--from", "#{from}us", "--to", "#{to}us"]
      rows = merge("whole.json", *range)
      assert_in_order rows
      assert_equal [from, to], rows.filter_map { |row| row["ts"] }.minmax
      assert_equal time_in_states("whole.json", *range), time_in_states("all.json"), range.inspect
    end
  end

  def test_a_range_keeps_open_spans_stacks_and_names_that_come_last
    rows = merge(OURS, THEIRS, "--from", "2ms", "--to", "20.5ms")
    assert_equal [{"order" => 42, "paid" => true}], args_of(rows, "request", "attributes")
    assert_equal ["order.rb:12"], gvl_tracing("report", "--json", "all.json").json[:blame].filter_map { |row| row[:location] }.uniq
    assert_includes args_of(merge(THEIRS, "--to", "4ms"), "thread_name", "name"), "worker from pool"
  end

  def test_the_os_threads_view_is_kept_with_the_merged_ids_and_times
    rows = merge(OURS, variant("later.json", origin_monotonic_ns: MONOTONIC + 1_000_000))
    assert_equal 1, args_of(rows, "process_name", "name").count("OS threads view")
    assert_equal [["B", 100, 0, "Main Thread [100]"], ["B", 10_000_001, 1000, "Main Thread [10000001]"], ["E", 100, 25_000, nil], ["E", 10_000_001, 26_000, nil]], os_view(rows)
    assert_equal [["B", 100, 2000, "Main Thread [100]"], ["E", 100, 3000, nil]], os_view(merge(OURS, "--from", "2ms", "--to", "3ms"))
    assert_empty os_view(merge(OURS, "--from", "26ms"))
  end

  def test_a_native_threads_id_is_no_ruby_threads_id
    File.write(path("other.json"), File.read(THEIRS))
    native, own = merge(THEIRS, "other.json").select { |row| row["tid"] }.partition { |row| row["pid"] == 0 }
    refute_empty native
    assert_empty native.map { |row| row["tid"] } & own.map { |row| row["tid"] }
  end

  def test_a_cut_file_is_closed
    text = File.read(OURS)
    File.binwrite(path("cut.json.gz"), Zlib.gzip(text, level: 0)[0, text.index('"ts":25100.000')])
    assert_match(/cut\.json\.gz: the file was cut short/, gvl_tracing("merge", "cut.json.gz", "-o", "all.json").err)
    assert_equal "trace_end", JSON.parse(File.read(path("all.json"))).last["name"]
    assert_equal figures("cut.json.gz"), figures("all.json")
  end

  def test_pipes_and_gzip
    piped = gvl_tracing("merge", "-", "-o", "-", stdin: Zlib.gzip(File.read(OURS))).out
    gvl_tracing("merge", OURS, "-o", "all.json.gz")
    assert_equal merge(OURS), JSON.parse(piped)
    assert_equal piped, Zlib.gunzip(File.binread(path("all.json.gz")))
  end

  def test_traces_of_many_pieces_interleave
    parts = [3, 7].map { |milliseconds| scripted("#{milliseconds}.json", pid: milliseconds) { 3000.times { hold(milliseconds) } } }
    assert_in_order merge(*parts)
    assert_equal figures(*parts), figures("all.json")
  end

  def test_more_inputs_than_the_soft_limit_on_open_files
    parts = Array.new(60) { |number| variant("#{number}.json") }
    assert system(*COMMAND, "merge", *parts, "-o", "all.json", chdir: scratch, rlimit_nofile: [40, 200])
    assert_equal 60, starts(JSON.parse(File.read(path("all.json")))).size
  end

  def test_a_failure_leaves_the_output_as_it_was
    File.write(path("all.json.gz"), "precious")
    File.write(path("bad.json"), File.read(OURS).sub('"ts":29000.000', '"ts":oops'))
    assert_refuses(/bad\.json: line 53, byte \d+: damaged JSON/, "merge", OURS, "bad.json", "-o", "all.json.gz")
    assert_refuses(/nothing between --from and --to/, "merge", OURS, "--from", "1", "-o", "all.json.gz")
    assert_refuses(/No such file or directory - missing/, "merge", "missing", "-o", "all.json.gz")
    assert_refuses(/Is a directory/, "merge", ".", "-o", "all.json.gz")
    assert_refuses(/standard input: not a trace: the file is empty/, "merge", "-", "-o", "all.json.gz")
    assert_refuses(/all\.json\.gz is an input/, "merge", OURS, "all.json.gz", "-o", "./all.json.gz")
    assert_equal ["precious", %w[all.json.gz bad.json]], [File.read(path("all.json.gz")), Dir.children(scratch).sort]
  end

  def test_wrong_usage
    assert_refuses(/name the traces/, "merge", "-o", "all.json", status: 2)
    assert_refuses(/-o FILE/, "merge", OURS, status: 2)
    assert_refuses(/named twice/, "merge", OURS, OURS, "-o", "all.json", status: 2)
    assert_refuses(/--from must come before --to/, "merge", OURS, "--from", "2", "--to", "1", "-o", "all.json", status: 2)
  end

  private

  def path(name) = File.join(scratch, name)

  def merge(*arguments)
    gvl_tracing("merge", *arguments, "-o", "all.json")
    JSON.parse(File.read(path("all.json"), encoding: "UTF-8"))
  end

  # The frozen trace, as if from another process.
  def variant(name, pid: 100, **metadata)
    rows = JSON.parse(File.read(OURS).gsub(/(?<=id":)100\b/, pid.to_s))
    rows[1]["args"].merge!(metadata.transform_keys(&:to_s))
    path(name).tap { |file| File.write(file, JSON.generate(rows)) }
  end

  def args_of(rows, name, key) = rows.select { |row| row["name"] == name }.map { |row| row["args"][key] }

  def os_view(rows) = rows.select { |row| row["pid"] == 0 && row["ts"] }.map { |row| row.values_at("ph", "tid", "ts", "name") }

  def starts(rows) = rows.select { |row| row["name"] == "started_tracing" }.to_h { |row| row.values_at("pid", "ts") }

  # A report without the ids that merging changes.
  def figures(*paths)
    report = gvl_tracing("report", "--json", *paths).json
    threads = report[:threads].map { |thread| [thread[:name].sub(/\AThread \d+/, ""), *thread.values_at(:waited_ms, :caused_ms, :states)] }
    spans = report[:spans].map { |span| span.slice(:name, :count, :total_ms, :running_ms, :waited_ms, :caused_ms, :gc_ms) }
    blame = report[:blame].map { |row| row.slice(:span, :location, :method, :kind, :caused_ms) }
    {threads:, spans:, blame:}.transform_values { |rows| rows.sort_by(&:inspect) }.merge(report.slice(:waited_ms, :unattributed_ms, :lost_events))
  end

  def time_in_states(*arguments)
    threads = gvl_tracing("report", "--json", *arguments).json[:threads]
    threads.flat_map { |thread| thread[:states].map { |state, slices| [thread[:tid], state, slices[:total_ms]] } }.reject { |*, time| time.zero? }.sort
  end

  def assert_in_order(rows)
    times = rows.filter_map { |row| row["ts"] }
    assert times.each_cons(2).all? { |earlier, later| earlier <= later }, "rows are out of order"
  end

  def assert_ids_apart(rows)
    rows = rows.reject { |row| row["pid"] == 0 }
    ids = rows.flat_map { |row| [row["pid"], row["tid"], row.dig("args", "tid")].compact.map { |id| [id, row["pid"]] } }.uniq
    assert_equal ids.map(&:first).uniq, ids.map(&:first)
    refute_includes ids.map(&:first), 0
  end
end
