# frozen_string_literal: true

module GvlTracing
  # A named stretch of one thread's work, such as a request or a job. See {GvlTracing.span}.
  #
  # Its times are Float seconds. They are nil except in an {GvlTracing.on_span} callback and afterwards, and they
  # include inner spans. While nothing records, every block gets one blank span, which ignores changes.
  #
  # @!attribute [rw] name
  #   @return [String, nil] it can be changed until the span ends; reports use the last name
  # @!method []=(key, value)
  #   Sets an attribute, until the span ends.
  # @!method attributes
  #   @return [Hash] a copy of all attributes
  # @!method raised?
  #   @return [Boolean] whether an exception ended the span
  # @!method duration
  #   @return [Float, nil] the time from its beginning to its end
  # @!method running
  #   @return [Float, nil] how long it held the GVL, not counting GC
  # @!method waited
  #   @return [Float, nil] how long it waited for the GVL
  # @!method caused
  #   @return [Float, nil] how long other threads waited for it, summed over those threads
  # @!method gc
  #   @return [Float, nil] how long it collected garbage
  class Span
    # @return [Object, nil] one attribute
    def [](key) = attributes[key]

    # @return [String]
    def inspect = "#<#{self.class} #{name.inspect}>"
  end

  # For the integrations, whose spans outlast a block. Any thread may close one, and more than once.
  module Spans
    # False while nothing records. Ask this before `open`.
    def self.wanted?(name)
      Pools.watch if Native.recording?
      Native.spans_wanted?(name, nil)
    end

    # The caller must defer interrupts until it has stored the span.
    def self.open(name, attributes) = Native.open_span(name, attributes)

    def self.close(span, raised:) = Native.close_span(span, raised)

    def self.record_attributes(span) = Native.record_span_attributes(span)

    # The seconds so far. Nil on another thread, and without an on_span subscription.
    def self.totals(span) = Native.span_totals(span)

    # Its seconds of :gvl, :lock, :pool and :gc so far, each nil unless measured. Nil while it is open on another thread.
    def self.waits(span) = Native.span_waits(span)
  end
end
