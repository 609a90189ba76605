# frozen_string_literal: true

require_relative "../test_helper"
require_relative "../support/command_line"
require_relative "../support/perfetto"
require_relative "../support/rails_app"

# Runs each query of docs/perfetto.md, found by its heading, on a trace with a known culprit.
class PerfettoQueriesTest < GvlTest
  include CommandLine

  QUERIES = File.read("#{ROOT}/docs/perfetto.md", encoding: "UTF-8").scan(/^### (.+)\n\n(?:[^`\n].*\n|\n)*```sql\n([^`]+)```/).to_h

  CONTENTION = <<~RUBY
    def crunch = 8_000_000.times { |i| i * i }
    done = false
    victim = named_thread("victim") { GvlTracing.span("ping") { sleep 0.005 } until done }
    named_thread("hog") { GvlTracing.span("report", attributes: {rows: 8}) { crunch; GC.start } }.join
    IO.pipe { |reader, _| reader.wait_readable(0.005) }
    GvlTracing.mark("finished")
    done = true
    victim.join
  RUBY

  def test_the_manuals_queries_find_the_culprit
    run = traced(CONTENTION)
    results = QUERIES.transform_values { |query| Perfetto.sql(run.path("out.json"), query) }

    assert_empty results.fetch("Time in each state").map { |row| row["state"] } - %w[started wants_gvl running gc waiting sleeping died started_tracing stopped_tracing]
    waited = results.delete("Time in each state").find { |row| row.values_at("thread", "state") == %w[victim wants_gvl] }
    assert_in_delta run.trace.named("victim").ms("wants_gvl"), waited["ms"], 0.01
    assert_equal %w[victim hog], results.delete("The longest waits, and who held the GVL").first.values_at("waiter", "holder")
    assert_equal "hog", results.delete("Who held the GVL while others waited").first["holder"]
    assert_match(/crunch at .*scenario\.rb:2/, results.delete("The longest holds, with their stacks").first["stack"])
    assert_equal %w[ping report], results.delete("Spans by name").map { |row| row["name"] }.sort
    assert_includes results.delete("Garbage collection by cause").map { |row| row.values_at("gc", "gc_by") }, %w[major method]
    assert_empty results
  end

  def test_the_spans_query_agrees_with_the_report_on_rails_requests_in_two_processes
    app = RailsApp.new(scratch)
    app.write("requests.rb", <<~'RUBY')
      require_relative "config/environment"
      client = Rack::MockRequest.new(Rails.application)
      %w[a b].each do |name|
        Process.wait(fork { GvlTracing.start("#{name}.json") { %w[/products /products /ranking /absent].each { client.get(_1) } } })
      end
    RUBY
    app.run("ruby", "requests.rb", env: {"RAILS_ENV" => "production"})
    gvl_tracing("merge", "a.json", "b.json", "-o", "both.json")

    counts = assert_spans_agree(File.join(scratch, "both.json"))
    assert_equal [4, 2, 2], counts.values_at("ProductsController#index", "RankingsController#show", "(unrouted request)")
  end

  def test_the_spans_query_agrees_with_the_report_on_paused_cut_and_renamed_spans
    assert_spans_agree "#{ROOT}/test/fixtures/format_1.json"
    assert_spans_agree traced(<<~RUBY).path("out.json")
      fiber = Fiber.new { GvlTracing.span("paused") { Fiber.yield } }.tap(&:resume)
      GvlTracing.span("old") { |outer| GvlTracing.span("inner") { outer.name = "new" } && sleep(0.01) }
      fiber.resume
      Fiber.new { GvlTracing.span("cut") { Fiber.yield } }.resume
    RUBY
  end

  def test_perfetto_shows_the_lanes_and_the_counter
    path = traced(CONTENTION).path("out.json")
    check = Perfetto.check(path)
    assert_equal [[], 0], [check.errors.to_a, check.unfinished_slices]

    lanes = Perfetto.sql(path, "select name from track where name is not null").map { |row| row["name"].sub(/ \d+\z/, "") }
    assert_empty ["GVL holder", "GVL holder's code", "GVL waiters", "Spans of hog", "Spans of victim"] - lanes
  end

  def test_no_contention_rows_are_written_without_contention
    trace = traced('File.open(File::NULL, "w") { |io| 1000.times { io.syswrite("x") } }').trace
    assert_operator trace.count("wants_gvl"), :>=, 1000
    assert_empty trace.rows.select { |row| row["ph"] == "C" || row["cat"] == "holder" }
  end

  private

  # Returns the count for each name.
  def assert_spans_agree(path)
    rows = Perfetto.sql(path, QUERIES.fetch("Spans by name")).to_h { |row| [row["name"], row] }
    spans = gvl_tracing("report", path, "--json").json[:spans]
    assert_equal spans.to_h { |span| span.values_at(:name, :count) }, rows.transform_values { |row| row["count"] }
    spans.each { |span| assert_in_delta span[:total_ms], rows[span[:name]]["ms"], 0.01, span[:name] }
    rows.transform_values { |row| row["count"] }
  end
end
