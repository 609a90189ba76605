# frozen_string_literal: true

require "etc"
require "open3"
require "shellwords"

# Runs each Minitest file in a process of its own, several at a time, and adds up the results.
class TestRunner
  SUMMARY = /^(\d+) runs, \d+ assertions, (\d+) failures, (\d+) errors, (\d+) skips$/
  WORKERS = [Etc.nprocessors / 2, 2].max # Each test runs several threads of its own.
  ALONE = /\b(jit|real_culprits)_test\.rb\z/ # The share of calls that get a name depends on a spare CPU.
  Result = Struct.new(:passed, :failed, :skipped)

  def initialize(env: {}, root: ".")
    @env = env
    @root = root
  end

  def run(files)
    abort "No test files to run." if files.empty?
    queue = Queue.new(files.grep_v(ALONE)).close
    results = Array.new(WORKERS) { Thread.new { work_through(queue) } }.flat_map(&:value)
    results += files.grep(ALONE).map { |file| run_file(file) }
    passed, failed, skipped = results.map(&:to_a).transpose.map(&:sum)
    puts "#{passed} passed, #{failed} failed, #{skipped} skipped"
    abort unless failed.zero?
  end

  private

  def work_through(queue)
    results = []
    while (file = queue.pop)
      results << run_file(file)
    end
    results
  end

  def run_file(file)
    started = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    output, status = Open3.capture2e(environment, *command(file), unsetenv_others: true, chdir: @root)
    seconds = Process.clock_gettime(Process::CLOCK_MONOTONIC) - started
    summary = output.b.scan(SUMMARY).last
    runs, failures, errors, skips = (summary || [0, 0, 0, 0]).map(&:to_i)

    # A crash, or a file in which no test ran, counts as a failure.
    ok = status.success? && runs.positive?
    $stdout.write(format("%-4s %s (%d tests, %.1f s)\n", ok ? "ok" : "FAIL", file, runs, seconds))
    $stdout.write(output, "#{status}\n") if !ok || ENV["TESTOPTS"]
    Result.new(runs - failures - errors - skips, ok ? 0 : [failures + errors, 1].max, skips)
  end

  def command(file)
    minitest = Gem::Specification.find_by_name("minitest").full_require_paths
    [RbConfig.ruby, "-w", *["lib", "test", *minitest].map { |dir| "-I#{dir}" }, file, *ENV["TESTOPTS"]&.shellsplit]
  end

  # Without Bundler, which would load itself into each of the many programs that the tests start.
  def environment
    (defined?(Bundler) ? Bundler.unbundled_env : ENV.to_h).merge("MT_NO_PLUGINS" => "1", **@env)
  end
end
