# frozen_string_literal: true

module GvlTracing
  class Report
    module Export
      # Nanoseconds of waiting caused, of waiting suffered, and of holding the GVL.
      FIGURES = %i[caused waited held].freeze

      # What every format is made from.
      Sample = Data.define(:thread, :span, :kind, :link, :at, :stack, *FIGURES)

      class Sample
        TRACE_ID = /\A(?!0+\z)\h{32}\z/
        SPAN_ID = /\A(?!0+\z)\h{16}\z/

        def self.all(data)
          holds = data.profile.map do |row|
            new(thread: row.thread, span: row.span, kind: row.kind, link: row.link, at: row.at, stack: row.site.stack,
              caused: row.caused, waited: 0, held: row.held)
          end
          waits = data.waits.map do |row|
            new(thread: row.thread, span: row.span, kind: nil, link: row.link, at: row.at, stack: [], caused: 0, waited: row.waited, held: 0)
          end
          holds + waits
        end

        def thread_name = thread.name.empty? ? thread.tid.to_s : thread.name

        # Innermost first. Time without a stack goes by its span and thread instead.
        def frames = stack.empty? ? [span_frame, made_up_frame("thread #{thread_name}")].compact : stack

        def span_frame = span&.then { |name| made_up_frame("span #{name}") }

        # In hexadecimal, and only if both are ids by W3C Trace Context: a user's attributes can hold anything.
        def trace_context
          ids = link&.then { |given| [given.trace_id, given.span_id] } || []
          ids.map(&:downcase) if ids.first&.b&.match?(TRACE_ID) && ids.last&.b&.match?(SPAN_ID)
        end

        private

        def made_up_frame(name) = ReportData::Frame.new(method_name: "[#{name}]", path: "", line: 0)
      end

      # Numbers values from 0, in order of first use.
      class Index
        def initialize(first)
          @positions = {first => 0}
        end

        def [](value) = @positions[value] ||= @positions.size

        def to_a = @positions.keys
      end
    end
  end
end
