# frozen_string_literal: true

require_relative "cross_build"

# The extension for macOS, against Apple's headers and the list of what libSystem exports.
class MacOSBuild < CrossBuild
  # zig's name for each target, and Apple's.
  TARGETS = {"aarch64-macos" => "arm64-macos", "x86_64-macos" => "x86_64-macos"}.freeze
  LIBRARY = "native.bundle"

  # What extconf.rb finds on macOS, and what Ruby's own build defines there.
  FEATURES = %w[HAVE_PTHREAD_SETNAME_NP HAVE_STRLCAT HAVE_STRLCPY
    _XOPEN_SOURCE _DARWIN_C_SOURCE _DARWIN_UNLIMITED_SELECT _REENTRANT].freeze

  # macOS has these in libiconv, which extconf.rb links and zig does not carry.
  ICONV = %w[iconv iconv_open iconv_close].freeze

  # Aborts unless each of these C tests compiles.
  def check(tests) = tests.each { |test| compile("-Itest/c", "-c", test, "-o", "#{@dir}/test.o") }

  private

  def link_flags
    [Build.stamp("#{@dir}/dependencies.tbd", <<~YAML)]
      --- !tapi-tbd
      tbd-version: 4
      targets: [ #{TARGETS.fetch(@target)} ]
      install-name: '@rpath/dependencies.dylib'
      exports:
        - targets: [ #{TARGETS.fetch(@target)} ]
          symbols: [ #{(ICONV + dependencies_symbols).map { |symbol| "_#{symbol}" }.join(", ")} ]
      ...
    YAML
  end
end
