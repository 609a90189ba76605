# frozen_string_literal: true

require "flood"

# What changes a stack, or frees its frames, in the most ways.
module Workload
  WORDS = Array.new(100) { rand.to_s }

  # A block's variables move to the heap under a frame that is no method's. Reading at that moment faults.
  ESCAPE = RubyVM::InstructionSequence.compile(<<~RUBY)
    class Settings
      20.times { 1.times { Workload::WORDS.sort; setting {}; -> {} } }
    end
  RUBY

  class << self
    # Returns Flood.counts, and how many system calls were interrupted.
    def run(readings)
      GC.auto_compact = true
      GvlTracing.measure do
        Flood.start
        round = 0
        step(round += 1) while Flood.counts.first < readings
        Flood.stop
      end
      [*Flood.counts, Hog.interruptions]
    end

    private

    def step(round)
      ESCAPE.eval unless defined?(Vernier) || defined?(StackProf) # Their signal handlers crash on this, without the gem too.
      throwaway_method
      Fiber.new { recurse(round % 400) { Fiber.yield } }.resume
      Enumerator.new { |items| 3.times { items << binding } }.then { |items| 2.times { items.next } }
      Hog.block(0.00005)
      Thread.new { recurse(20) { Thread.pass } }.join if round % 10 == 0
      Process.wait(fork { exit!(true) }) if round % 500 == 0
      GC.compact if round % 1000 == 0
    end

    def throwaway_method = Object.new.tap { |object| object.instance_eval("def work = Workload::WORDS.sort", __FILE__, __LINE__) }.work

    def recurse(depth, &block)
      return recurse(depth - 1, &block) if depth.positive?

      block.call
      raise IOError
    rescue IOError
      nil
    end
  end
end

class Settings
  define_singleton_method(:setting) { |&block| block }
end
