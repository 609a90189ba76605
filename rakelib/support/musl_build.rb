# frozen_string_literal: true

require_relative "cross_build"

# The extension for Linux with musl, as on Alpine.
class MuslBuild < CrossBuild
  TARGETS = %w[aarch64-linux-musl x86_64-linux-musl].freeze
  LIBRARY = "native.so"

  # What extconf.rb finds with musl, and what Ruby's own build defines there.
  FEATURES = %w[HAVE_PTHREAD_SETNAME_NP HAVE_STRLCAT HAVE_STRLCPY].freeze

  def run
    library = super
    relocations = Build.quietly("readelf", "--relocs", "--wide", library)
    abort "#{library} has initial-exec thread-local storage, which musl's dlopen refuses." if relocations.match?(/_TPOFF|_TPREL/)
    library
  end

  private

  def link_flags
    source = Build.stub_source("#{@dir}/dependencies.c", dependencies_symbols)
    Build.quietly(*Zig.cc(@target), "-shared", "-fno-builtin", source, "-o", "#{@dir}/libdependencies.so")
    ["#{@dir}/libdependencies.so", "-Wl,-z,defs"]
  end
end
