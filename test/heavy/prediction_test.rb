# frozen_string_literal: true

require "test_helper"
require "json"
require "open3"

# `predict` on traces of the real Puma and Sidekiq. The work is sleep, so that a busy machine changes little.
class PredictionTest < GvlTest
  SCRIPT = <<~RUBY.freeze
    require "#{ROOT}/benchmark/prediction/real_run"
    require "#{ROOT}/benchmark/prediction/workloads"
    server, workers, threads = ARGV[0].to_sym, Integer(ARGV[1]), Integer(ARGV[2])
    workload = Bench::Workload.new("sleep", server, [Bench::Route.new("MailJob", 34, [[:http, 100]])], [])
    run = Bench::RealRun.new(workload, Bench::Change.new(threads:, workers:), seconds: 4, folder: File.expand_path("run"), warm_up: 1)
    File.write("answer.json", JSON.generate(run.perform.predict("--threads", "16")))
  RUBY

  def test_enough_threads_end_the_queueing_in_a_puma_cluster = assert_predicts_the_sleep("rack", 2, 2)

  def test_enough_threads_end_the_queueing_in_sidekiq = assert_predicts_the_sleep("sidekiq", 1, 4)

  private

  def assert_predicts_the_sleep(server, workers, threads)
    File.write(File.join(scratch, "script.rb"), SCRIPT)
    output, status = Open3.capture2e("#{ROOT}/bin/with-gems", "rails", "ruby", "script.rb", server, workers.to_s, threads.to_s, chdir: scratch)
    assert_predicate status, :success?, output
    answer = JSON.parse(File.read(File.join(scratch, "answer.json")), symbolize_names: true)

    assert_nil answer[:obstacle], answer[:recommendation]
    assert_equal [workers, threads], answer[:recorded].values_at(:workers, :threads)
    assert_operator answer[:recorded][:mean_ms], :>, 125
    assert_includes 100..115, answer[:scenarios].last[:mean_ms]
  end
end
