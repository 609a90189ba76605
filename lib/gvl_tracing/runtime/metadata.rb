# frozen_string_literal: true

require_relative "../support/ruby_version"

module GvlTracing
  # What a trace says about the process that it comes from. docs/trace-format.md specifies the keys.
  module Metadata
    class << self
      # `origin` is the moment that the trace's times count from, on the monotonic clock.
      def of_process(origin)
        {
          gem_version: VERSION, ruby_version: RUBY_VERSION, timeslice_ms:, backend: Backend.in_use, locks: true,
          origin_monotonic_ns: origin,
          origin_unix_ns: Clock.unix_nanoseconds - (Clock.nanoseconds - origin),
          host: Native.host_name, boot_id: Native.boot_id, pid_namespace: Native.pid_namespace, cpus: Native.cpus,
          root:, stdlib: RbConfig::CONFIG["rubylibprefix"], tracer: File.expand_path("../..", __dir__.to_s),
          **NativeStacks.facts
        }
      end

      # What every sink is opened with. A sink that begins traces by itself gives each an origin of its own.
      def trace_header(origin = Clock.nanoseconds) = {origin:, process_name:, metadata: of_process(origin)}

      def root
        Dir.pwd
      rescue Own[SystemCallError]
        nil
      end

      private

      def process_name
        timeslice = ENV["RUBY_THREAD_TIMESLICE"]
        "Ruby threads view (#{RUBY_VERSION}#{", RUBY_THREAD_TIMESLICE=#{timeslice}" if timeslice})"
      end

      def timeslice_ms
        configured = RubyVersion.new(RUBY_VERSION).honours_timeslice_variable? ? ENV["RUBY_THREAD_TIMESLICE"].to_i : 0
        configured.positive? ? configured : RubyVersion::DEFAULT_TIMESLICE_MS
      end
    end
  end
end
