# frozen_string_literal: true

# For scenarios in which one C call holds the GVL, and delays other threads.

# Comparing two of these takes a fixed time, and Array#max never checks for interrupts while it compares Strings.
LONG_TEXTS = Array.new(2) { "x" * 1_000_000 }.freeze

SECONDS_TO_COMPARE = Array.new(3) do
  texts = LONG_TEXTS * 50
  began = cpu_now
  texts.max
  (cpu_now - began) / 50
end.min

# Holds the GVL for about this much CPU time, inside Array#max.
def stall(seconds) = (LONG_TEXTS * (seconds / SECONDS_TO_COMPARE).ceil).max

# A thread that wants the GVL every few milliseconds. Its spans get their name only as they end, as a router's do.
def serve(name)
  named_thread(name) do
    loop do
      GvlTracing.span("request") do |span|
        sleep 0.002
        span.name = "GET /#{name}"
      end
    end
  end.tap { |thread| sleep 0.005 until thread.name }
end

def dumps(folder = "dumps") = Dir.glob("#{folder}/*").sort

def await_dumps(count, folder = "dumps") = (sleep 0.01 until dumps(folder).size >= count)
