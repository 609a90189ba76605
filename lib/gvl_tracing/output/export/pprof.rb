# frozen_string_literal: true

require "stringio"
require "zlib"
require_relative "../../support/protobuf"
require_relative "../../report/caveats"
require_relative "sample"

module GvlTracing
  class Report
    module Export
      # Google's profile.proto, gzipped. Ids start at 1, and every string is a position in one table.
      class Pprof
        def initialize(data)
          @data = data
          @strings = Index.new("")
          @locations = Index.new(nil)
          @functions = Index.new(nil)
        end

        def encode
          profile = Protobuf.encode do |message|
            FIGURES.each { |figure| message.bytes(1, value_type(figure)) } # sample_type
            Sample.all(@data).each { |sample| message.bytes(2, encode_sample(sample)) }
            @locations.to_a.compact.each { |frame| message.bytes(4, location(frame)) }
            @functions.to_a.compact.each { |name_and_path| message.bytes(5, function(name_and_path)) }
            describe(message)
            @strings.to_a.each { |text| message.string(6, text) } # string_table: last, since all else adds to it
          end
          gzip(profile)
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

        def describe(message)
          message.integer(9, began_at) # time_nanos
          message.integer(10, @data.duration) # duration_nanos
          message.bytes(11, value_type(:caused)).integer(12, 1) # period_type, period
          message.integers(13, Caveats.of_profile(@data).map { |caveat| @strings[caveat] }) # comment
          message.integer(14, @strings["caused"]) # default_sample_type
        end

        def began_at = @data.processes.filter_map { |process| Export.unix_time(process, process.began) }.min || 0

        def value_type(figure) = Protobuf.encode { |type| type.integer(1, @strings[figure.name]).integer(2, @strings["nanoseconds"]) }

        def encode_sample(sample)
          Protobuf.encode do |message|
            message.integers(1, sample.frames.map { |frame| @locations[frame] }) # location_id
            message.integers(2, FIGURES.map { |figure| sample.public_send(figure) }) # value
            labels(sample).each do |key, value|
              message.message(3) { |label| label.integer(1, @strings[key]).integer(2, @strings[value.to_s]) } unless value.to_s.empty?
            end
          end
        end

        def labels(sample)
          trace_id, span_id = sample.trace_context
          {"thread" => sample.thread_name, "span" => sample.span, "kind" => sample.kind, "pid" => sample.thread.pid,
           "tid" => sample.thread.tid, "trace_id" => trace_id, "span_id" => span_id}
        end

        def location(frame)
          Protobuf.encode do |message|
            message.integer(1, @locations[frame]) # id
            message.message(4) { |line| line.integer(1, @functions[[frame.method_name, frame.path]]).integer(2, frame.line) }
          end
        end

        # No system_name: given one, pprof reads the name as C++, and strips what stands in angle brackets.
        def function(name_and_path)
          name, path = name_and_path
          Protobuf.encode { |message| message.integer(1, @functions[name_and_path]).integer(2, @strings[name]).integer(4, @strings[path]) }
        end
      end
    end
  end
end
