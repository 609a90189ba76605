# frozen_string_literal: true

# What native stacks add to a stalled call, and how their shares compare with those of `perf record` in the same run.
#
#   bin/setup && bin/with-gems culprits ruby -I lib benchmark/native_stacks.rb [--yjit]

require "gvl-tracing"
require "json"
require "nokogiri"
require "tmpdir"

module Bench
  class NativeStacks
    ROUNDS = 101
    SECONDS = 3

    WORDS = Array.new(200_000) { rand.to_s }
    TEXT = "some words of text x " * 50_000
    XML = "<a>#{"<b c='d'>e</b>" * 100_000}</a>".freeze
    MODULUS = 2**8000 + 1
    CALLS = {
      "Array#sort" => -> { WORDS.sort }, "JSON.generate" => -> { JSON.generate([WORDS] * 10) },
      "String#match?" => -> { TEXT.match?(/(\w+) \1 x/) }, "GC.start" => -> { GC.start }, "Nokogiri::XML" => -> { Nokogiri::XML(XML) }
    }.freeze

    def run
      RubyVM::YJIT.enable if ARGV.include?("--yjit")
      Thread.new { loop { sleep 0.001 } }
      puts "#{RUBY_DESCRIPTION}.", "", cost, ""
      puts "| Call | Samples | Hottest function | Its share | By perf | Largest difference, in points |", "|---|--:|---|--:|--:|--:|"
      CALLS.each { |name, call| Dir.mktmpdir { |folder| compare(name, call, folder) } }
    end

    private

    # Rounds with and without take turns, and both are traced. The call needs little memory, so its time is steady.
    def cost
      ratios = Array.new(ROUNDS) do |round|
        times = [false, true].rotate(round).to_h { |native| [native, GvlTracing.start(File::NULL, native:) { cpu_time { 7.pow(MODULUS, MODULUS) } }] }
        times[true] / times[false]
      end
      format("A stalled call's CPU time, with native stacks to without (target: at most 1.02): %.3f, the median of %d rounds.",
        ratios.sort[ROUNDS / 2], ROUNDS)
    end

    def cpu_time
      began = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
      yield
      Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) - began
    end

    def compare(name, call, folder)
      report = nil
      by_perf = shares(under_perf(folder) { report = GvlTracing.measure(native: true) { repeat(call) } })
      functions = report.to_h[:native].flat_map { |row| row[:functions] }
      ours = shares(functions.map { |function| [function[:symbol], function[:samples]] })
      hottest = ours.max_by(&:last).first
      difference = (ours.keys | by_perf.keys).map { |symbol| (ours.fetch(symbol, 0) - by_perf.fetch(symbol, 0)).abs }.max
      puts format("| `%s` | %d | `%s` | %.0f%% | %.0f%% | %.1f |", name, functions.sum { |function| function[:samples] }, hottest,
        ours[hottest], by_perf.fetch(hottest, 0), difference)
    end

    def repeat(call)
      spent = 0
      spent += cpu_time(&call) while spent < SECONDS
    end

    # Native samples charge the kernel's time to the instruction that entered it, so perf's are taken there too.
    def under_perf(folder)
      perf = spawn("perf", "record", "--quiet", "--no-buildid", "--no-inherit", "--event=task-clock", "--freq=997", "--call-graph=fp",
        "--user-callchains", "--tid=#{Process.pid}", "--output=#{folder}/perf.data")
      sleep 0.05 until File.size?("#{folder}/perf.data")
      yield
      Process.kill(:INT, perf)
      Process.wait(perf)
      command = ["perf", "script", "--input=#{folder}/perf.data", "--fields=ip,sym", "--max-stack=1", "--no-inline"]
      IO.popen({"DEBUGINFOD_URLS" => nil}, command, &:read).scan(/^\s+\h+ (.+)$/).flatten.tally
    end

    # Code without a name counts as one function, and so do a function's copies and aliases.
    def shares(counts)
      total = counts.sum { |_, count| count }
      counts.group_by { |symbol, _| symbol.match?(/\+0x|\[unknown\]|@plt/) ? "(no name)" : symbol.sub(/\A_*(GI_+|libc_)?/, "").sub(/[.@].*/, "").sub("memmove", "memcpy") }
        .transform_values { |same| 100.0 * same.sum(&:last) / total }
    end
  end
end

Bench::NativeStacks.new.run
