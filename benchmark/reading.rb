# frozen_string_literal: true

# Measures the commands that read traces, as whole processes, beside Ruby's JSON.parse. Linux only.
#
#   bin/setup && bin/with-ruby any ruby benchmark/reading.rb [SCALE]
#
# At scale 1 it needs 2 GB in the temporary folder, and 1 GB of memory for JSON.parse.

require "tmpdir"
require_relative "reading/long_trace"
require_relative "reading/run"

module Bench
  class Reading
    MEGABYTE = 1_000_000
    ROUNDS = 5
    MERGED_FILES = 16
    MANY_THREADS = <<~RUBY
      GvlTracing.start(ARGV[0]) do
        start = Queue.new
        threads = Array.new(2000) do
          Thread.new do
            start.pop
            10.times do
              GvlTracing.span("request", attributes: {span_kind: "request"}) { 3.times { sleep(rand / 5) && 200.times.map(&:to_s) } }
            end
          end
        end
        start.close
        threads.each(&:join)
      end
    RUBY

    def initialize(folder, scale)
      @folder = folder
      @scale = scale
      @trace = LongTrace.record(File.join(folder, "seed.json"))
    end

    def run
      puts "Ruby #{RUBY_VERSION}. Times are CPU seconds, and medians of #{ROUNDS} rounds.", ""
      puts "| Figure | Target | Measured |", "|---|---|---|"
      small = with_file(100) { |path| against_json(path) }
      with_file(1000) { |path| against_small(path, small) }
      page_of(File.join(@folder, "threads.json").tap { |path| Run.ruby("-rgvl-tracing", "-e", MANY_THREADS, path) }, "2,000 threads")
      merge_many
    end

    private

    def against_json(path)
      rounds = Array.new(ROUNDS) { [Run.command("report", path), Run.ruby("-rjson", "-e", "JSON.parse(File.read(ARGV[0]))", path)] }
      ours, theirs = rounds.transpose.map { |runs| median(runs.map(&:cpu)) }
      ratio = median(rounds.map { |report, parse| parse.cpu / report.cpu })
      row "JSON.parse / `report`, #{size(path)}", "at least 3", format("%.1f (%.2f s / %.2f s)", ratio, theirs, ours)
      ours
    end

    def against_small(path, small)
      runs, explains = Array.new(ROUNDS) { [Run.command("report", path), Run.command("explain", path)] }.transpose
      large = median(runs.map(&:cpu))
      row "`report`, ten times the file", "about 10", format("%.1f (%.2f s / %.2f s)", large / small, large, small)
      row "Peak memory of `report`, #{size(path)}", "under 100 MB", "#{runs.map(&:memory).max / MEGABYTE} MB"
      ratio = median(explains.zip(runs).map { |explain, report| explain.cpu / report.cpu })
      row "`explain` / `report`, #{size(path)}", "at most 2", format("%.2f", ratio)
      row "Peak memory of `explain`, #{size(path)}", "under 100 MB", "#{explains.map(&:memory).max / MEGABYTE} MB"
      page_of(path, size(path))
    end

    def page_of(path, subject)
      page = File.join(@folder, "page.html")
      rounds = Array.new(ROUNDS) { [Run.command("report", path, "--html", "-o", page), Run.command("report", path)] }
      ratio = median(rounds.map { |html, text| html.cpu / text.cpu })
      row "`report --html` / `report`, #{subject}", "at most 2", format("%.2f", ratio)
      row "Size of the page, #{subject}", "under 2 MB", format("%.2f MB", File.size(page).fdiv(MEGABYTE))
    end

    def merge_many
      paths = Array.new(MERGED_FILES) { |number| File.join(@folder, "part-#{number}.json") }
      paths.each { |path| @trace.write(path, 100 * MEGABYTE * @scale) }
      run = Run.command("merge", *paths, "-o", File::NULL)
      measured = format("%d MB (%.1f s)", run.memory / MEGABYTE, run.cpu)
      row "Peak memory of `merge`, #{MERGED_FILES} times #{size(paths.first)}", "under 100 MB", measured
    end

    def with_file(megabytes)
      path = File.join(@folder, "trace.json")
      @trace.write(path, megabytes * MEGABYTE * @scale)
      yield path
    ensure
      FileUtils.rm_f(path)
    end

    def size(path) = "#{File.size(path) / MEGABYTE} MB"

    def median(values) = values.sort[values.size / 2]

    def row(*cells) = puts("| #{cells.join(" | ")} |")
  end
end

$stdout.sync = true
Dir.mktmpdir("gvl-benchmark") { |folder| Bench::Reading.new(folder, Float(ARGV.fetch(0, 1))).run }
