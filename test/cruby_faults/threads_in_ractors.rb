# frozen_string_literal: true

# Ruby 3.3 and 3.4 can deadlock when Ractors create threads while the GC runs. This script takes under a second, or hangs
# for ever, in about half its runs on a busy machine. See docs/limits.md.
#
#   timeout -s KILL 10 ruby test/cruby_faults/threads_in_ractors.rb
Warning[:experimental] = false
ractors = Array.new(3) { Ractor.new { 50.times { Thread.new { Array.new(2000, &:to_s) }.join } } }
ractors.each { |ractor| ractor.respond_to?(:value) ? ractor.value : ractor.take }
