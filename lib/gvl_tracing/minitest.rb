# frozen_string_literal: true

require "minitest"

require_relative "../gvl-tracing"
require_relative "integrations/event_spans"
require_relative "runtime/stall_check"
require_relative "integrations/suite"

module GvlTracing
  # What `require "gvl_tracing/minitest"` adds to every test.
  module Assertions
    # Fails if, within the block, this thread computed or blocked for `seconds` and could not be made to give up
    # the GVL. Garbage collection does not count. It needs no recording.
    #
    # @param seconds [Numeric]
    # @param message [String, nil] is put before the failure's own
    # @return the block's value
    # @raise [ArgumentError] unless `seconds` is positive and there is a block
    def assert_no_gvl_stall(seconds, message = nil, &block)
      check = StallCheck.new(seconds)
      value = check.run(&block)
      assert !check.stalled?, -> { [*message, check.why_it_stalled].join("\n") }
      value
    end
  end
  ::Minitest::Test.include(Assertions)

  # Makes each test a span. It is no plugin, since Minitest 6 loads none unasked, and Rails may load this file after
  # the plugins have started.
  #
  # It goes into the subclasses of Minitest::Test. minitest-reporters wraps Test#run with aliases, which would recurse
  # through a prepended module.
  module MinitestSpans
    # For the classes that are defined later.
    module Inheritance
      def inherited(test_class)
        test_class.include(MinitestSpans)
        super
      end
    end

    class << self
      attr_reader :suite

      def install
        suite = @suite = Suite.new("minitest")
        ::Minitest::Test.subclasses.each { |test_class| test_class.include(self) }
        ::Minitest::Test.extend(Inheritance)
        ::Minitest.after_run { suite.finish }
      end

      def describe(test_class, name)
        file, line = test_class.instance_method(name).source_location
        [file || "unknown", line || 0, "#{test_class}##{name}"]
      end
    end

    def run
      describe = -> { MinitestSpans.describe(self.class, name) }
      MinitestSpans.suite.around(describe) { EventSpans.closing_after { super() } }
    end

    install if Suite.wanted?
  end
end
