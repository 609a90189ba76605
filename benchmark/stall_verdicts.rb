# frozen_string_literal: true

# Counts how often the stall assertion is right while every core is busy. It fails unless that is always.
#
#   bin/with-ruby 3.2 ruby -I lib benchmark/stall_verdicts.rb [TRIES]

require "etc"
require "gvl_tracing/minitest"
require_relative "../test/support/stall_cases"
require_relative "../test/support/stalling"

require File.join(Stalling.folder, "hog")
FileUtils.rm_rf(Stalling.folder)

def stalls?(name)
  Minitest::Test.new(name.name).assert_no_gvl_stall(StallCases::LIMIT) { StallCases.public_send(name) }
  false
rescue Minitest::Assertion
  true
end

# Each ends with its parent, however that ends.
def occupy_cores
  parent = Process.pid
  Array.new(Etc.nprocessors) { fork { 100_000.times {} while Process.ppid == parent } }
end

$stdout.sync = true
tries = Integer(ARGV.fetch(0, 50))
occupy_cores

results = {long_c_call: true, ruby_loop: false, nap: false, call_without_gvl: false}.map do |name, expected|
  right = tries.times.count { stalls?(name) == expected }
  puts "Ruby #{RUBY_VERSION}  #{name}: #{right} of #{tries} right"
  right
end
exit results.all?(tries)
