# frozen_string_literal: true

require "rspec/core"

require_relative "../gvl-tracing"
require_relative "integrations/event_spans"
require_relative "runtime/stall_check"
require_relative "integrations/suite"

module GvlTracing
  # What `require "gvl_tracing/rspec"` adds to every example.
  module Matchers
    # Matches a block within which this thread computed or blocked for `seconds` and could not be made to give up
    # the GVL. Garbage collection does not count. It needs no recording.
    #
    # @example
    #   expect { import(rows) }.not_to stall_gvl(0.05)
    # @param seconds [Numeric]
    # @return [Object] a matcher
    # @raise [ArgumentError] unless `seconds` is positive
    def stall_gvl(seconds) = StallMatcher.new(StallCheck.new(seconds)).extend(::RSpec::Matchers::Composable)
  end

  # RSpec's protocol for matchers, over a StallCheck.
  class StallMatcher
    def initialize(check)
      @check = check
    end

    def matches?(block)
      unless block.respond_to?(:call)
        raise ArgumentError, "stall_gvl needs a block, as in `expect { ... }.not_to stall_gvl(0.05)`"
      end

      @check.run { block.call }
      @check.stalled?
    end

    def description = "stall the GVL for #{@check.limit_in_words}"

    def failure_message = @check.why_it_did_not_stall

    def failure_message_when_negated = @check.why_it_stalled

    def supports_block_expectations? = true

    def supports_value_expectations? = false
  end

  ::RSpec.configure do |config|
    config.include(Matchers)
    next unless Suite.wanted?

    suite = Suite.new("rspec")
    config.before(:suite) { at_exit { suite.finish } } # After RSpec's own summary, even under `rspec/autorun`.
    config.around do |example|
      describe = -> { example.metadata.values_at(:file_path, :line_number, :full_description) }
      suite.around(describe) { EventSpans.closing_after { example.run } }
    end
  end
end
