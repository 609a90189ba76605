# frozen_string_literal: true

require "zlib"
require_relative "../protobuf"

module GvlTracing
  module Export
    # Google's profile.proto, gzipped. Ids start at 1, and every string is a position in one table.
    class Pprof
      PROFILE = Protobuf::Message.new(sample_type: 1, sample: 2, mapping: 3, location: 4, function: 5,
        string_table: [6, :string], time_nanos: 9, duration_nanos: 10, period_type: 11, period: 12, comment: 13, default_sample_type: 14)
      VALUE_TYPE = Protobuf::Message.new(type: 1, unit: 2)
      SAMPLE = Protobuf::Message.new(location_id: 1, value: 2, label: 3)
      LABEL = Protobuf::Message.new(key: 1, str: 2)
      MAPPING = Protobuf::Message.new(id: 1, memory_start: 2, memory_limit: 3, file_offset: 4, filename: 5, build_id: 6,
        has_functions: 7, has_filenames: 8, has_line_numbers: 9, has_inline_frames: 10)
      LOCATION = Protobuf::Message.new(id: 1, mapping_id: 2, address: 3, line: 4)
      LINE = Protobuf::Message.new(function_id: 1, line: 2)
      FUNCTION = Protobuf::Message.new(id: 1, name: 2, filename: 4)

      def initialize(data)
        @data = data
        @metrics = Export.metrics(data)
        @strings = Index.new("")
        @locations = Index.new(nil)
        @functions = Index.new(nil)
        @mappings = Index.new(nil)
      end

      # The order matters: samples add locations, locations add functions and mappings, and everything adds strings.
      def encode
        gzip PROFILE.encode(
          sample_type: @metrics.map { |metric| value_type(metric) },
          sample: [*Sample.all(@data), *LockSample.all(@data)].map { |sample| encode_sample(sample) },
          location: @locations.to_a.compact.map { |frame| location(frame) },
          function: @functions.to_a.compact.map { |name, path| function(name, path) },
          mapping: @mappings.to_a.compact.map { |one| mapping(one) },
          time_nanos: @data.processes.filter_map { |process| Export.unix_time(process, process.began) }.min,
          duration_nanos: @data.duration, period_type: value_type(:caused), period: 1,
          comment: Export.warnings(@data).map { |warning| @strings[warning] },
          default_sample_type: @strings["caused"], string_table: @strings.to_a
        )
      end

      private

      # Zlib.gzip would stamp it with the time.
      def gzip(bytes)
        io = StringIO.new("".b)
        writer = Zlib::GzipWriter.new(io, Zlib::DEFAULT_COMPRESSION, Zlib::DEFAULT_STRATEGY)
        writer.mtime = 0 # steep:ignore ArgumentTypeMismatch
        writer.write(bytes)
        writer.finish
        io.string
      end

      def value_type(metric) = VALUE_TYPE.encode(type: @strings[metric.name], unit: @strings["nanoseconds"])

      def encode_sample(sample)
        SAMPLE.encode(location_id: Export.locations(sample.frames).map { |frame| @locations[frame] },
          value: @metrics.map { |metric| sample.value(metric) }, label: labels(sample))
      end

      def labels(sample)
        values = label_values(sample).transform_values(&:to_s)
        values.filter_map { |key, text| LABEL.encode(key: @strings[key.name], str: @strings[text]) unless text.empty? }
      end

      def label_values(sample)
        return {span: sample.span, lock: sample.lock.name, lock_kind: sample.lock.kind} if sample.is_a?(LockSample)

        trace_id, span_id = sample.trace_context
        {thread: sample.thread_name, span: sample.span, kind: sample.kind, pid: sample.thread.pid,
         tid: sample.thread.tid, trace_id:, span_id:}
      end

      def location(frame)
        line = Export.lines(frame).map { |one| LINE.encode(function_id: @functions[[one.method_name, one.path]], line: one.line) }
        native = frame if frame.is_a?(NativeFrame)
        LOCATION.encode(id: @locations[frame], mapping_id: @mappings[native&.library&.mapping], address: native&.address, line:)
      end

      # The flags say that the names are final, so that pprof takes none from a file that may be another build.
      def mapping(mapping)
        MAPPING.encode(id: @mappings[mapping], memory_start: mapping.start, memory_limit: mapping.start + mapping.size,
          file_offset: mapping.offset, filename: @strings[mapping.path], build_id: @strings[mapping.build_id],
          has_functions: 1, has_filenames: 1, has_line_numbers: 1, has_inline_frames: 1)
      end

      # No system_name: given one, pprof reads the name as C++, and strips what stands in angle brackets.
      def function(name, path)
        FUNCTION.encode(id: @functions[[name, path]], name: @strings[name], filename: @strings[path])
      end
    end
  end
end
