# frozen_string_literal: true

require "test_helper"
require_relative "../../rakelib/support/build"
require_relative "../support/other_gems"
require_relative "../support/stalling"

# Reads a running holder's stack thousands of times a second. READINGS=n sets how many in each test.
class StackFloodTest < GvlTest
  FLOOD = File.expand_path("../support/flood", __dir__)
  READINGS = Integer(ENV.fetch("READINGS", 10_000))

  # A copy of the gem's lib, whose extension has the flood in it.
  def self.library
    @library ||= Dir.mktmpdir("gvl-flood").then do |root|
      Minitest.after_run { FileUtils.rm_rf(root) }
      FileUtils.cp_r(["#{ROOT}/lib", "#{ROOT}/ext/gvl_tracing"], root)
      FileUtils.cp("#{FLOOD}/flood.c", "#{root}/gvl_tracing")
      Build.quietly(RbConfig.ruby, "gvl_tracing/extconf.rb", *Build.extconf_options, chdir: root)
      Build.quietly("make", chdir: root)
      ["lib/flood.so", "lib/gvl_tracing/#{Build::RUBY_SERIES}/native.so"].each { |name| FileUtils.ln("#{root}/native.so", "#{root}/#{name}", force: true) }
      "#{root}/lib"
    end
  end

  {
    alone: ["flood", {}],
    under_mn_threads: ["Thread.new { flood }.join", MN_THREADS],
    beside_vernier: ['require "vernier"; Vernier.profile { flood }', {}],
    beside_stackprof: ['require "stackprof"; StackProf.run(mode: :cpu) { flood }', {}]
  }.each do |name, (code, env)|
    define_method(:"test_#{name}") do
      skip "Ruby 3.2 cannot take another thread's stack" if RUBY_VERSION < "3.3"

      flags = ["--yjit", "-I#{self.class.library}", *OtherGems.flags("profilers")]
      run = scenario(<<~RUBY, env:, flags:, timeout: 90 + READINGS / 200)
        #{Stalling.require_hog}
        require #{"#{FLOOD}/workload".dump}
        def flood = note(counts: Workload.run(#{READINGS}))
        #{code}
      RUBY
      readings, named, interruptions = run[:counts]
      print " [#{readings} readings, #{named} named, #{interruptions} interrupted] " if ENV["TESTOPTS"]

      assert_operator named, :>, 0
      assert_equal 0, interruptions unless name.start_with?("beside") # The profilers' own signals interrupt calls.
    end
  end
end
