# frozen_string_literal: true

require "fileutils"

# The example under Puma, on a free port of the loopback interface.
class PumaServer
  BOOT_SECONDS = 120

  # Yields the server's URL, and returns once Puma has exited, so that its traces are complete.
  def self.run(...) = new.run(...)

  def run(root:, threads:, workers: 0, env: {})
    @log = File.join(root, "tmp/puma.log")
    FileUtils.mkdir_p(File.dirname(@log))
    cluster = workers.positive? ? ["--workers", workers.to_s, "--preload"] : []
    @puma = Process.detach(spawn(env, "puma", "--environment", "production", "--bind", "tcp://127.0.0.1:0",
      "--threads", "#{threads}:#{threads}", *cluster, :chdir => root, [:out, :err] => [@log, "w"]))
    yield await_url(workers), @puma.pid
  ensure
    stop if @puma
  end

  private

  def await_url(workers)
    (BOOT_SECONDS * 20).times do
      log = File.read(@log)
      return log[%r{http://127\.0\.0\.1:\d+}] if log.include?("Use Ctrl-C") && log.scan(/Worker \d+ .*booted/).size >= workers
      break if @puma.join(0.05)
    end
    raise "Puma did not start:\n#{File.read(@log)}"
  end

  # On SIGINT Puma finishes its requests and exits normally.
  def stop
    Process.kill(:INT, @puma.pid) if @puma.alive?
    Process.kill(:KILL, @puma.pid) unless @puma.join(BOOT_SECONDS)
  end
end
