# frozen_string_literal: true

require "rbconfig"

# A Ruby script running in a child process, with its own folder and process group.
class Scenario
  LIB = File.expand_path("../../lib", __dir__)
  PRELUDE = File.join(__dir__, "prelude.rb")
  CRASH_SIGNALS = Signal.list.values_at("SEGV", "ABRT", "BUS", "ILL", "TRAP")

  attr_reader :dir, :pid, :status

  # `detaches`: the script leaves a process behind on purpose.
  def initialize(dir, code, env: {}, flags: [], timeout: 90, detaches: false)
    @dir = dir
    @detaches = detaches
    @deadline = now + timeout
    File.write(path("scenario.rb"), code)
    load_path = [*ENV["RUBYLIB"], LIB].join(File::PATH_SEPARATOR)
    @pid = Process.spawn({"RUBYLIB" => load_path, **env}, RbConfig.ruby, *flags, "-r#{PRELUDE}", "scenario.rb",
      :chdir => dir, :pgroup => true, :rlimit_core => 0, :in => File::NULL, [:out, :err] => [path("output.txt"), "a"])
  end

  # Leaves `status` nil if the deadline passes.
  def wait
    until (@status = Process.wait2(pid, Process::WNOHANG)&.last) || now > @deadline
      yield self if block_given?
      sleep 0.005
    end
  ensure
    kill_group unless @detaches && status
    Process.wait(pid) unless status
  end

  def path(name) = File.join(dir, name)

  def trace(name = "out.json", **options) = TraceRows.new(path(name), **options)

  def output = File.read(path("output.txt"), encoding: "UTF-8").scrub

  def crashed? = CRASH_SIGNALS.include?(status.termsig) || output.match?(/\[BUG\]|Sanitizer|runtime error:/)

  # What the script passed to `note`.
  def [](key)
    return unless File.exist?(path("notes.bin"))

    File.open(path("notes.bin"), "rb") do |io|
      notes = {}
      notes.merge!(Marshal.load(io)) until io.eof?
      notes[key]
    end
  end

  private

  def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

  def kill_group
    Process.kill(:KILL, -pid)
  rescue Errno::ESRCH, Errno::EPERM
    nil
  end
end
