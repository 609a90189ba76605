# frozen_string_literal: true

require_relative "../protobuf"
require_relative "../otlp/endpoint"

module GvlTracing
  module Export
    # OpenTelemetry's ExportProfilesServiceRequest, as in opentelemetry-proto 1.10 and 1.11 (v1development): a resource
    # for each process, and in it a profile for each metric.
    class OTLPProfiles
      REQUEST = Protobuf::Message.new(resource_profiles: 1, dictionary: 2)
      RESOURCE_PROFILES = Protobuf::Message.new(resource: 1, scope_profiles: 2)
      RESOURCE = Protobuf::Message.new(attributes: 1)
      KEY_VALUE = Protobuf::Message.new(key: [1, :string], value: 2)
      ANY_VALUE = Protobuf::Message.new(string_value: [1, :string], int_value: [3, :oneof])
      SCOPE_PROFILES = Protobuf::Message.new(scope: 1, profiles: 2)
      SCOPE = Protobuf::Message.new(name: [1, :string], version: [2, :string])
      PROFILE = Protobuf::Message.new(sample_type: 1, samples: 2, time_unix_nano: [3, :fixed64], duration_nano: 4,
        period_type: 5, period: 6)
      VALUE_TYPE = Protobuf::Message.new(type_strindex: 1, unit_strindex: 2)
      SAMPLE = Protobuf::Message.new(stack_index: 1, attribute_indices: 2, link_index: 3, values: 4,
        timestamps_unix_nano: [5, :fixed64])

      # A ProfilesDictionary. Each method returns an entry's index, adding it if it is new. Entries are kept encoded, so
      # equal ones are stored once. Index 0 of every table is the empty entry, and means "not set".
      class Dictionary
        TABLES = {mapping: 1, location: 2, function: 3, link: 4, string: 5, attribute: 6, stack: 7}.freeze
        MAPPING = Protobuf::Message.new(memory_start: 1, memory_limit: 2, file_offset: 3, filename_strindex: 4, attribute_indices: 5)
        LOCATION = Protobuf::Message.new(mapping_index: 1, address: 2, lines: 3)
        LINE = Protobuf::Message.new(function_index: 1, line: 2)
        FUNCTION = Protobuf::Message.new(name_strindex: 1, filename_strindex: 3)
        LINK = Protobuf::Message.new(trace_id: 1, span_id: 2)
        ATTRIBUTE = Protobuf::Message.new(key_strindex: 1, value: 2)
        STACK = Protobuf::Message.new(location_indices: 1)

        def initialize
          @tables = TABLES.transform_values { Index.new("".b) }
          @tables[:link] = Index.new(encode_link("0" * 32, "0" * 16))
          @locations = {}
        end

        def string(text) = add(:string, UTF8.of(text).b)

        def attribute(key, any_value) = add(:attribute, ATTRIBUTE.encode(key_strindex: string(key), value: any_value))

        def link(trace_id, span_id) = add(:link, encode_link(trace_id, span_id))

        def stack(frames) = add(:stack, STACK.encode(location_indices: Export.locations(frames).map { @locations[_1] ||= location(_1) }))

        def encode = Protobuf::Message.new(**TABLES).encode(**@tables.transform_values(&:to_a))

        private

        def location(frame)
          native = frame if frame.is_a?(NativeFrame)
          add(:location, LOCATION.encode(mapping_index: native && mapping(native.library.mapping), address: native&.address,
            lines: Export.lines(frame).map { |one| line(one) }))
        end

        def mapping(mapping)
          id = attribute("process.executable.build_id.gnu", ANY_VALUE.encode(string_value: mapping.build_id)) unless mapping.build_id.empty?
          add(:mapping, MAPPING.encode(memory_start: mapping.start, memory_limit: mapping.start + mapping.size,
            file_offset: mapping.offset, filename_strindex: string(mapping.path), attribute_indices: [id].compact))
        end

        def line(frame)
          function = FUNCTION.encode(name_strindex: string(frame.method_name), filename_strindex: string(frame.path))
          LINE.encode(function_index: add(:function, function), line: frame.line)
        end

        def encode_link(trace, span) = LINK.encode(trace_id: [trace].pack("H*"), span_id: [span].pack("H*"))

        def add(table, entry) = @tables.fetch(table)[entry]
      end

      def initialize(data)
        @data = data
        @resource_attributes = OTLP::Variables.resource_attributes
      end

      def encode = request(all_parts)

      # The same samples in requests of at most `max_bytes`, each with a dictionary of its own. Only a request with a
      # single sample can be larger.
      def requests(max_bytes, parts = all_parts)
        whole = request(parts)
        return [whole] if whole.bytesize <= max_bytes

        smaller = divide(parts)
        (smaller.size > 1) ? smaller.flat_map { |half| requests(max_bytes, half) } : [whole]
      end

      private

      # A part is a process and some of its samples. Locks are summed over processes, so with several they make a part
      # that has no process.
      def all_parts
        samples = Sample.all(@data).group_by { |sample| @data.process_of(sample.thread)&.number }
        locks = LockSample.all(@data)
        parts = @data.processes.map do |process|
          [process, [*samples[process.number], *(locks if @data.processes.one?)].compact] #: part
        end
        (locks.empty? || @data.processes.one?) ? parts : parts.push([nil, locks])
      end

      def divide(parts)
        return halves(parts) unless parts.one?

        process, samples = parts.fetch(0)
        halves(samples).map { |half| [[process, half]] }
      end

      def halves(list) = [list.take(list.size / 2), list.drop(list.size / 2)].reject(&:empty?)

      def request(parts)
        @dictionary = Dictionary.new
        resource_profiles = parts.map { |process, samples| resource_profiles(process, samples) }
        REQUEST.encode(resource_profiles:, dictionary: @dictionary.encode)
      end

      def resource_profiles(process, samples)
        profiles = Export.metrics(@data).filter_map do |metric|
          counted = samples.select { |sample| sample.value(metric).positive? }
          profile(process, metric, counted) if counted.any?
        end
        scope = SCOPE.encode(name: "gvl-timeline", version: VERSION)
        RESOURCE_PROFILES.encode(resource: resource(process), scope_profiles: SCOPE_PROFILES.encode(scope:, profiles:))
      end

      def resource(process)
        attributes = {
          "service.name" => "unknown_service:ruby", "host.name" => shared_fact(process, :host),
          "process.pid" => (pid_of(process) if process),
          "process.runtime.name" => "ruby", "process.runtime.version" => shared_fact(process, :ruby_version)
        }.compact.merge(@resource_attributes)
        RESOURCE.encode(attributes: attributes.map { |key, value| KEY_VALUE.encode(key:, value: any_value(value)) })
      end

      def pid_of(process) = process.metadata[:original_pid] || process.pid

      def processes_of(process) = process ? [process] : @data.processes

      def shared_fact(process, key)
        values = processes_of(process).map { |one| one.metadata[key] }.uniq
        values.first if values.one?
      end

      def any_value(value)
        value.is_a?(Integer) ? ANY_VALUE.encode(int_value: value) : ANY_VALUE.encode(string_value: value.to_s)
      end

      def profile(process, metric, samples)
        type = VALUE_TYPE.encode(type_strindex: @dictionary.string("gvl_#{metric}"),
          unit_strindex: @dictionary.string("nanoseconds"))
        merged = samples.group_by { identity(_1) }.map { |shared, alike| shared + observations(process, metric, alike) }
        began = processes_of(process).filter_map { |one| Export.unix_time(one, one.began) }.min || 0
        PROFILE.encode(sample_type: type, samples: merged, time_unix_nano: began,
          duration_nano: (process || @data).duration, period_type: type, period: 1)
      end

      # The first fields of a Sample. OTLP wants samples that agree in these merged.
      def identity(sample)
        trace_id, span_id = (sample.trace_context if sample.is_a?(Sample))
        SAMPLE.encode(stack_index: @dictionary.stack(sample.frames),
          attribute_indices: attributes(sample).compact.map { |key, value| @dictionary.attribute(key, any_value(value)) },
          link_index: (@dictionary.link(trace_id, span_id) if trace_id && span_id))
      end

      def attributes(sample)
        if sample.is_a?(LockSample)
          {"gvl.span" => sample.span, "gvl.lock" => sample.lock.name, "gvl.lock.kind" => sample.lock.kind.name}
        else
          {"thread.name" => sample.thread_name, "thread.id" => sample.thread.tid, "gvl.span" => sample.span,
           "gvl.kind" => sample.kind&.name}
        end
      end

      # The other fields of a Sample. A lock's samples have no time of their own.
      def observations(process, metric, samples)
        times = samples.filter_map { |sample| timestamp(process, sample) if process && sample.is_a?(Sample) }
        SAMPLE.encode(values: samples.map { |sample| sample.value(metric) }, timestamps_unix_nano: times)
      end

      # A profile's range leaves out its end.
      def timestamp(process, sample)
        Export.unix_time(process, sample.at.clamp(process.began..[process.ended - 1, process.began].max))
      end
    end
  end
end
