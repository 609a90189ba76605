# frozen_string_literal: true

# The time and memory of `predict`'s default sweep, on a recording of the Rails example that is repeated. Linux only.
#
#   bin/setup && bin/with-ruby 3.4 bin/with-gems rails ruby benchmark/prediction_speed.rb
#
# It needs 2 GB in the temporary folder.
require_relative "prediction/real_run"
require_relative "prediction/workloads"
require_relative "reading/long_trace"

Dir.mktmpdir do |folder|
  workload = Bench::WORKLOADS.find { _1.name == "rails" }
  run = Bench::RealRun.new(workload, Bench::Change.new, seconds: 15, folder: ARGV.fetch(0, File.join(folder, "seed"))).perform
  lines, path = run.lines, File.join(folder, "long.json")
  bytes_per_request = lines.sum(&:bytesize) / run.predict[:recorded][:spans].sum { _1[:count] }

  puts "| Requests | Trace, MB | `predict`, CPU s | Its memory, MB | `report`, CPU s |", "|--:|--:|--:|--:|--:|"
  [10_000, 100_000].each do |wanted|
    Bench::LongTrace.new(lines).write(path, wanted * bytes_per_request)
    answer = JSON.parse(IO.popen(["gvl-tracing", "predict", "--json", path], &:read))
    abort answer["recommendation"] if answer["obstacle"]

    predict, report = Bundler.with_unbundled_env { %w[predict report].map { Bench::Run.command(_1, path) } }
    puts format("| %d | %d | %.1f | %d | %.1f |", answer["recorded"]["spans"].sum { _1["count"] }, File.size(path) / 1e6,
      predict.cpu, predict.memory / 1e6, report.cpu)
  end
end
