# frozen_string_literal: true

require_relative "run"

module Bench
  # A trace of any size, made by repeating a real recording of contending threads with spans, samples and GC.
  class LongTrace
    PROGRAM = <<~RUBY
      GvlTracing.start(ARGV[0]) do
        Array.new(8) do
          Thread.new do
            File.open(File::NULL, "w") do |null|
              150.times do |order|
                GvlTracing.span("request", attributes: {order:, span_kind: "request", queue_time: 0.02}) do
                  10.times { GvlTracing.span("query") { null.syswrite("x") } }
                  Array.new((order % 50).zero? ? 200_000 : 200) { |number| number.to_s }.sort
                end
              end
            end
          end
        end.each(&:join)
      end
    RUBY

    def self.record(path)
      Run.ruby("-rgvl-tracing", "-e", PROGRAM, path)
      new(File.readlines(path))
    end

    # Every repeat has its own leading digits in each `ts`.
    def initialize(lines)
      @opening = lines.first(3).join
      @pieces = lines[3...-2].join.gsub(/"ts":(\d+)/) { %("ts":\0#{$1.rjust(8, "0")}) }.split("\0")
    end

    def write(path, bytes)
      File.open(path, "w") do |file|
        file.write(@opening)
        1.step do |repeat|
          file.write(@pieces.join(repeat.to_s))
          break if file.pos >= bytes
        end
        file.seek(-",\n".size, IO::SEEK_END)
        file.write("\n]\n")
      end
    end
  end
end
