# frozen_string_literal: true

require_relative "debian_source"

module Package
  # The jansson that is compiled into a precompiled extension. No package has a static one that fits a shared library.
  module Jansson
    # What its `configure` finds on any Linux.
    FEATURES = %w[HAVE_ATOMIC_BUILTINS HAVE_CLOSE HAVE_ENDIAN_H HAVE_FCNTL_H HAVE_GETPID HAVE_GETTIMEOFDAY HAVE_OPEN
      HAVE_READ HAVE_SCHED_H HAVE_SCHED_YIELD HAVE_STDINT_H HAVE_SYS_PARAM_H HAVE_SYS_STAT_H HAVE_SYS_TIME_H
      HAVE_SYS_TYPES_H HAVE_UNISTD_H USE_URANDOM].freeze

    class << self
      def license_file = "#{dir}/LICENSE"

      def sources = Dir["#{include_dir}/*.c"]

      def flags = ["-DHAVE_CONFIG_H", "-fvisibility=hidden", "-I#{include_dir}"]

      def include_dir = @include_dir ||= "#{dir}/src".tap { |src| configure(src) }

      private

      def dir = DebianSource.unpack("jansson")

      def configure(src)
        template = File.read("#{src}/jansson_config.h.in")
        Build.stamp("#{src}/jansson_config.h", template.gsub("@json_inline@", "inline").gsub(/@json_have_\w+@/, "1"))
        Build.stamp("#{src}/jansson_private_config.h", FEATURES.map { |name| "#define #{name} 1\n" }.join)
      end
    end
  end
end
