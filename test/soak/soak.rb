# frozen_string_literal: true

require "fileutils"
require "json"
require "rbconfig"
require "tmpdir"
require_relative "../support/trace_rows"

# Drives workload.rb round by round, and judges it from outside, so that checking costs the traced process no memory.
class Soak
  Failure = Class.new(StandardError)

  COMMAND = [RbConfig.ruby, "-I#{File.expand_path("../../lib", __dir__)}", File.join(__dir__, "workload.rb")].freeze
  WITHOUT_BUNDLER = {"RUBYOPT" => nil, "BUNDLER_SETUP" => nil}.freeze # It would hide Fiddle, a bundled gem in Ruby 4.0.
  HANG_SECONDS = 120
  REST_SECONDS = 0.05
  FEWEST_ROUNDS = 12
  EXPECTED_WARNING = /\Agvl-tracing: \d+ events were lost/
  # The allocated size shows a small leak. The resident size is for what malloc does not see: mappings and Ruby's objects.
  # On Ruby 3.2 the allocated size wanders by several hundred kilobytes even when nothing is traced.
  ALLOCATED_KB = RUBY_VERSION.start_with?("3.2.") ? 1024 : 256
  ALLOWED_GROWTH = {allocated_kb: ALLOCATED_KB, resident_kb: 8000, descriptors: 0, tracer_threads: 0, thread_objects: 10}.freeze

  def initialize(seed:, seconds:)
    @seed = seed
    @seconds = seconds
    @dir = Dir.mktmpdir("gvl-soak")
    @footprints = []
    @files = 0
  end

  # Returns a summary. A failure leaves its files behind.
  def run
    with_workload do |workload|
      deadline = now + @seconds
      round(workload) while now < deadline || @footprints.size < FEWEST_ROUNDS
    end
    check_growth
    FileUtils.rm_rf(@dir)
    "Soak with SEED=#{@seed} on Ruby #{RUBY_VERSION}: #{@footprints.size} rounds, #{@files} valid files, growth #{growth}"
  rescue Failure => failure
    raise Failure, "Soak with SEED=#{@seed} failed in round #{@footprints.size + 1}, in #{@dir}: #{failure.message}"
  end

  private

  def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

  def errors_path = File.join(@dir, "errors.txt")

  def errors = File.read(errors_path, encoding: "UTF-8").scrub.lines.grep_v(EXPECTED_WARNING).first(40).join

  def with_workload
    IO.popen(WITHOUT_BUNDLER, COMMAND + [@seed.to_s], "r+", err: [errors_path, "a"], pgroup: true, rlimit_core: 0) do |workload|
      yield workload
      workload.close_write
      answer_of(workload)
    rescue Exception # standard:disable Lint/RescueException -- Closing would wait for a workload that hangs.
      Process.kill(:KILL, -workload.pid)
      raise
    end
    raise Failure, "the workload ended with #{$?}\n#{errors}" unless $?.success? && errors.empty?
  end

  def answer_of(workload)
    raise Failure, "no answer for #{HANG_SECONDS} s\n#{errors}" unless workload.wait_readable(HANG_SECONDS)

    workload.gets
  end

  def round(workload)
    Dir.mkdir(folder = File.join(@dir, "traces"))
    workload.puts(folder)
    answer = answer_of(workload) or raise Failure, "the workload died\n#{errors}"
    raise Failure, errors unless errors.empty?
    raise Failure, "no trace was written" if Dir.empty?(folder)

    Dir.each_child(folder) { |name| check_file(File.join(folder, name)) }
    FileUtils.rm_rf(folder)
    File.truncate(errors_path, 0)
    @footprints << JSON.parse(answer, symbolize_names: true)
    sleep REST_SECONDS
  end

  def check_file(path)
    trace = TraceRows.new(path)
    raise Failure, "#{path} is not the trace of one process" unless trace.threads.map(&:pid).uniq.one?
    raise Failure, "#{path} has two holders of the GVL at once: #{trace.overlaps.first}" if trace.overlaps.any?

    @files += 1
  rescue TraceRows::Malformed, JSON::ParserError, Zlib::Error => error
    raise Failure, "#{path}: #{error.message[0, 300]}"
  end

  # The first third warms up. A leak lifts the floor from the second third to the last, whereas noise lifts only peaks.
  def growth
    third = @footprints.size / 3
    floor_of(@footprints.last(third)).merge(floor_of(@footprints[third, third])) { |_, after, before| after - before }
  end

  def floor_of(footprints) = {}.merge(*footprints) { |_, *amounts| amounts.min }

  def check_growth
    grown = growth.select { |kind, amount| amount > ALLOWED_GROWTH.fetch(kind) }
    raise Failure, "the process grew: #{grown}" if grown.any?
  end
end
