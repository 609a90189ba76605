# frozen_string_literal: true

require_relative "../binaries/native_frame"
require_relative "../report/findings"
require_relative "export/folded"
require_relative "export/lock_sample"
require_relative "export/otlp_profiles"
require_relative "export/pprof"

module GvlTracing
  # A report as a profile, for other tools. The same data always gives the same bytes.
  module Export
    FORMATS = {pprof: Pprof, otlp: OTLPProfiles, folded: Folded}.freeze

    # Nanoseconds of waiting caused, of waiting suffered, and of holding the GVL.
    METRICS = %i[caused waited held].freeze
    # Nanoseconds of waiting for locks and pools, caused and suffered.
    LOCK_METRICS = %i[lock_caused lock_waited].freeze

    # A trace without lock events gets no figures for locks, which would read as zero.
    def self.metrics(data) = (data.locks_recorded? || data.locks.any?) ? METRICS + LOCK_METRICS : METRICS

    def self.synthetic_frame(name) = ReportData::Frame.new(method_name: "[#{name}]", path: "", line: 0)

    def self.of(data, format) = FORMATS.fetch(Check.one_of(:format, format, FORMATS.keys)).new(data).encode

    # What the reader of a profile must be told, since its numbers would not show it.
    def self.warnings(data)
      [
        ("the trace has no stacks, so it is exported by thread" if data.profile.all? { |row| row.site.stack.empty? }),
        ("the limit on links was reached, so later samples have no trace_id" if data.folded.include?(:links))
      ].compact + Findings.new(data).warnings + (data.native&.notes || []).map { |note| Terminal.printable(note) }
    end

    # An inlined frame is no location of its own, but one more line of the frame that it was inlined into.
    def self.locations(frames) = frames.reject { |frame| frame.is_a?(NativeFrame) && frame.inlined }

    def self.lines(frame) = frame.is_a?(NativeFrame) ? [*frame.inlines, frame] : [frame]

    # nil for another tool's file, which has no wall clock.
    def self.unix_time(process, instant)
      origin = process.metadata[:origin_unix_ns]
      origin + instant if origin.is_a?(Integer)
    end

    # What every format is made from: the time of one thread, span and stack.
    Sample = Data.define(:thread, :span, :kind, :link, :at, :stack, *METRICS)

    class Sample
      TRACE_ID = /\A(?!0+\z)\h{32}\z/
      SPAN_ID = /\A(?!0+\z)\h{16}\z/

      def self.all(data)
        holds = data.profile_with_native.map do |row|
          new(thread: row.thread, span: row.span, kind: row.kind, link: row.link, at: row.at, stack: row.site.stack,
            caused: row.caused, waited: 0, held: row.held)
        end
        holds + data.waits.map do |row|
          new(thread: row.thread, span: row.span, kind: nil, link: row.link, at: row.at, stack: [],
            caused: 0, waited: row.waited, held: 0)
        end
      end

      def value(metric) = METRICS.include?(metric) ? public_send(metric) : 0

      def thread_name = thread.name.empty? ? thread.tid.to_s : thread.name

      # Innermost first. Time without a stack goes by its span and thread instead.
      def frames = stack.empty? ? [span_frame, Export.synthetic_frame("thread #{thread_name}")].compact : stack

      def span_frame = span&.then { |name| Export.synthetic_frame("span #{name}") }

      # In hexadecimal, and only if both are ids by W3C Trace Context: a user's attributes can hold anything.
      def trace_context
        ids = link or return
        [ids.trace_id, ids.span_id].map(&:downcase) if ids.trace_id.b.match?(TRACE_ID) && ids.span_id.b.match?(SPAN_ID)
      end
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
