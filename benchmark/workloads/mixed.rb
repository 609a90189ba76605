# frozen_string_literal: true

module Bench
  # The shape of a busy server: many threads that compute a little, talk, and wait for an answer.
  class Mixed < Workload
    THREADS = 64

    def description = "#{THREADS} threads each serve #{requests} requests: compute, use a pipe, and sleep for 1 ms."

    def run = Array.new(THREADS) { Thread.new { serve } }.each(&:join)

    def targets = [close_to_floor, nothing_lost]

    private

    def requests = scaled(20)

    def serve
      IO.pipe do |reader, writer|
        requests.times do
          writer.puts(fib(16))
          reader.gets
          sleep 0.001
        end
      end
    end

    def fib(n) = (n < 2) ? n : fib(n - 1) + fib(n - 2)
  end
end
