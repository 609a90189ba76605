# frozen_string_literal: true

require "test_helper"
require "support/command_line"
require "support/rails_app"
require "gvl-tracing"

# The real Sidekiq, on a Redis of the test's own.
class SidekiqTest < GvlTest
  include CommandLine

  JOBS = <<~RUBY
    class PingJob
      include Sidekiq::Job

      def perform(_token) = 20.times { sleep 0.005 }
    end

    class RankJob
      include Sidekiq::Job

      def perform = Ranking.top(1)
    end

    # Sidekiq lets the jobs that are running finish.
    class LastJob
      include Sidekiq::Job

      def perform = Process.kill(:TERM, Process.pid)
    end

    Sidekiq.configure_server do |config|
      config.on(:startup) do
        3.times { PingJob.perform_async("hunter2") }
        File.write("ids.json", JSON.generate(HOGS.call))
        LastJob.perform_async
      end
    end
  RUBY

  def test_a_plain_job_is_blamed_without_rails
    app = RailsApp.new(scratch)
    app.write("jobs.rb", <<~RUBY + JOBS)
      require "gvl_tracing/sidekiq"
      require_relative "app/models/ranking"
      Sidekiq.configure_server { |config| config.server_middleware { |chain| chain.prepend GvlTracing::Sidekiq::Middleware } }
      HOGS = -> { Array.new(2) { [RankJob.perform_async] } }
    RUBY

    assert_blames "RankJob", app, "./jobs.rb", "GVL_TRACING_OUTPUT" => app.path("out.json")
  end

  def test_an_active_job_has_one_span_under_the_railtie
    app = RailsApp.new(scratch)
    app.write("config/initializers/jobs.rb", <<~RUBY + JOBS)
      ActiveSupport.on_load(:active_job) { self.queue_adapter = :sidekiq }
      HOGS = -> { Array.new(2) { RankingJob.perform_later(1) }.map { |job| [job.provider_job_id, job.job_id] } }
    RUBY

    assert_blames "RankingJob", app, ".", "SHOP_TRACE" => app.path("out.json")
  end

  def test_a_stamp_may_be_in_seconds_or_milliseconds
    run = scenario(<<~RUBY)
      require "gvl_tracing/sidekiq"
      times, queued = [], Time.now.to_f - 100
      GvlTracing.on_span { |span| times << span.attributes.transform_keys(&:to_s)["queue_time"] }
      [queued, queued.to_i, (queued * 1000).to_i].each { |stamp| GvlTracing::Sidekiq::Middleware.new.call(self, {"enqueued_at" => stamp}, "default") {} }
      note(times:)
    RUBY
    assert_equal [100] * 3, run[:times].map { |seconds| seconds.round(-2) }
  end

  private

  def assert_blames(hog, app, code, env)
    with_redis do |url|
      app.run("sidekiq", "--require", code, "--environment", "production", "--concurrency", "5", "--timeout", "200",
        env: env.merge("REDIS_URL" => url))
    end
    report = GvlTracing::Report.load(app.path("out.json")).to_h
    culprit = report[:blame].find { |row| row[:span] } # Booting is in the trace too.
    queue_times = TraceRows.new(app.path("out.json")).rows.filter_map { |row| row.to_json[/"queue_time":([\d.e-]+)/, 1]&.to_f }

    assert_equal [hog, app.line_of("app/models/ranking.rb", "SCORES.sort")], culprit.values_at(:span, :location)
    assert_equal({hog => 2, "PingJob" => 3, "LastJob" => 1}, report[:spans].to_h { |span| span.values_at(:name, :count) })
    assert_equal 6, queue_times.count { |seconds| seconds < RailsApp::DEADLINE }
    refute_includes File.read(app.path("out.json")), "hunter2"
    assert_equal 6, File.read(app.path("out.json")).scan(/"threads":5\b/).size
    JSON.load_file(app.path("ids.json")).each { |ids| assert_explains hog, ids, app.path("out.json") }
  end

  # Any of a job's ids finds it, and the first is its jid.
  def assert_explains(span, ids, trace)
    ids.each do |id|
      instances = gvl_tracing("explain", trace, "--id", id, "--json").json[:instances]

      assert_equal [[span, ids.first]], instances.map { |instance| instance.values_at(:span, :id) }
    end
  end

  def with_redis
    socket = File.join(scratch, "redis.sock")
    IO.popen(["redis-server", "--port", "0", "--unixsocket", socket, "--save", "", "--dir", scratch]) do |redis|
      assert redis.each_line.any?(/ready to accept connections/i), "Redis did not start"
      yield "unix://#{socket}"
    ensure
      Process.kill(:TERM, redis.pid)
    end
  end
end
