# frozen_string_literal: true

module GvlTracing
  # What a thread or a span instance did when, as analysis/history.h keeps it. It is unpacked only when it is read.
  class History
    # `slices` is 1 where the segment is exact, and more where brief slices were summed.
    Segment = Data.define(:from, :to, :span, :location, :slices, :times)

    # The order of a segment's `times`: PART_TABLE's in model/enums.h, and then lost events.
    ACTIVITIES = %i[other queue running gc gvl lock pool io sleep unknown].freeze
    HEADER_FIELDS = 5

    def initialize(bytes, strings)
      @bytes, @strings = bytes, strings
    end

    def segments
      numbers = @bytes.unpack("q*") #: Array[Integer]
      numbers.each_slice(HEADER_FIELDS + ACTIVITIES.size).map do |fields|
        Segment.new(from: fields.fetch(0), to: fields.fetch(1), span: @strings[[fields.fetch(2), 0].max],
          location: @strings[fields.fetch(3)], slices: fields.fetch(4), times: fields.drop(HEADER_FIELDS))
      end
    end
  end
end
