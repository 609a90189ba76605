# frozen_string_literal: true

require_relative "../otlp/environment"
require_relative "otlp_dictionary"

module GvlTracing
  class Report
    module Export
      # OpenTelemetry's ExportProfilesServiceRequest, as in opentelemetry-proto 1.10 and 1.11 (v1development): a resource
      # for each process, and in it a profile for each figure.
      class OTLPProfiles
        def initialize(data)
          @data = data
          @resource_attributes = OTLP::Environment.resource_attributes
        end

        def encode = request(all_parts)

        # The same samples in requests of at most `max_bytes`, each with a dictionary of its own. Only a request with a
        # single sample can be larger.
        def requests(max_bytes) = requests_for(all_parts, max_bytes)

        private

        # A part is a process and some of its samples.
        def all_parts
          samples = Sample.all(@data).group_by { |sample| @data.process_of(sample.thread)&.number }
          @data.processes.map { |process| [process, samples.fetch(process.number, [])] }
        end

        def requests_for(parts, max_bytes)
          whole = request(parts)
          return [whole] if whole.bytesize <= max_bytes

          smaller = divide(parts)
          (smaller.size > 1) ? smaller.flat_map { |half| requests_for(half, max_bytes) } : [whole]
        end

        def divide(parts)
          return halves(parts) unless parts.one?

          process, samples = parts.fetch(0)
          halves(samples).map { |half| [[process, half]] }
        end

        def halves(list) = [list.take(list.size / 2), list.drop(list.size / 2)].reject(&:empty?)

        def request(parts)
          @dictionary = OTLPDictionary.new
          Protobuf.encode do |message|
            parts.each { |process, samples| message.bytes(1, resource_profiles(process, samples)) }
            message.bytes(2, @dictionary.encode)
          end
        end

        def resource_profiles(process, samples)
          Protobuf.encode do |message|
            message.bytes(1, resource(process))
            message.message(2) do |scope_profiles|
              scope_profiles.message(1) { |scope| scope.string(1, "gvl-timeline").string(2, VERSION) }
              FIGURES.each do |figure|
                counted = samples.select { |sample| sample.public_send(figure).positive? }
                scope_profiles.bytes(2, profile(process, figure, counted)) if counted.any?
              end
            end
          end
        end

        def resource(process)
          attributes = {
            "service.name" => "unknown_service:ruby", "host.name" => process.metadata[:host],
            "process.pid" => process.metadata[:original_pid] || process.pid,
            "process.runtime.name" => "ruby", "process.runtime.version" => process.metadata[:ruby_version]
          }.compact.merge(@resource_attributes)
          Protobuf.encode do |message|
            attributes.each { |key, value| message.message(1) { |pair| pair.string(1, key).bytes(2, OTLPDictionary.any_value(value)) } }
          end
        end

        def profile(process, figure, samples)
          type = Protobuf.encode { |message| message.integer(1, @dictionary.string("gvl_#{figure}")).integer(2, @dictionary.string("nanoseconds")) }
          Protobuf.encode do |message|
            message.bytes(1, type) # sample_type
            samples.group_by { |sample| identity(sample) }.each { |same, alike| message.bytes(2, same + observations(process, figure, alike)) }
            message.fixed64(3, Export.unix_time(process, process.began) || 0) # time_unix_nano
            message.integer(4, process.ended - process.began) # duration_nano
            message.bytes(5, type).integer(6, 1) # period_type, period
          end
        end

        # A Sample's stack_index, attribute_indices and link_index. OTLP wants samples that agree in these merged.
        def identity(sample)
          attributes = {"thread.name" => sample.thread_name, "thread.id" => sample.thread.tid, "gvl.span" => sample.span, "gvl.kind" => sample.kind&.name}
          trace_id, span_id = sample.trace_context
          Protobuf.encode do |message|
            message.integer(1, @dictionary.stack(sample.frames))
            message.integers(2, attributes.filter_map { |key, value| @dictionary.attribute(key, value) if value })
            message.integer(3, @dictionary.link(trace_id, span_id)) if trace_id && span_id
          end
        end

        # The rest of a Sample: values and timestamps_unix_nano. The profile's range leaves out its end.
        def observations(process, figure, samples)
          range = process.began..[process.ended - 1, process.began].max
          times = samples.filter_map { |sample| Export.unix_time(process, sample.at.clamp(range)) }
          Protobuf.encode { |message| message.integers(4, samples.map { |sample| sample.public_send(figure) }).fixed64s(5, times) }
        end
      end
    end
  end
end
