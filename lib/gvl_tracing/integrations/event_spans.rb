# frozen_string_literal: true

module GvlTracing
  # A fiber's open spans of events, such as Active Support's notifications, innermost last.
  #
  # An event begins in one call and ends in another, and an interrupt can keep the second from coming. So a request, job
  # or test closes the spans that were opened within it and are still open at its end.
  class EventSpans
    KEY = :gvl_tracing_event_spans

    # `payload_id` is an object id, so that an event which never ends keeps no payload alive.
    Entry = Struct.new(:subscriber, :payload_id, :query, :span)

    def self.current = Thread.current[KEY] ||= new

    # For a job or a test. Returns the block's value.
    def self.closing_after
      spans = current
      depth = spans.begin_scope
      yield
    ensure
      spans.end_scope(depth) if spans && depth
    end

    def initialize
      @entries = []
    end

    def open(name, subscriber, payload, query:)
      entry = Entry.new(subscriber, payload.__id__, query)
      Interrupts.deferred do
        entry.span = Spans.open(name, nil)
        @entries.push(entry)
      end
    end

    # Events need not end in the order that they began, and some began before the recording did.
    def close(subscriber, payload, raised:)
      index = @entries.rindex { |entry| entry.subscriber.equal?(subscriber) && entry.payload_id == payload.__id__ }
      close_entry(@entries[index], raised) if index
    end

    # Returns the depth to give to `end_scope`. No request, job or test runs within a query, so a query that is still
    # open was interrupted.
    def begin_scope
      close_entry(@entries.last, false) while @entries.last&.query
      @entries.size
    end

    def end_scope(depth)
      close_entry(@entries.last, false) while @entries.size > depth
    end

    private

    # The span closes first. If an interrupt comes between the two steps, the entry is left for the scope's end.
    def close_entry(entry, raised)
      Spans.close(entry.span, raised:)
      @entries.delete_if { |other| other.equal?(entry) }
    end
  end
end
