# frozen_string_literal: true

require_relative "build"

# Cross-compiles the extension with zig, which carries macOS's C headers and the list of what libSystem exports.
#
# Ruby, jansson and zlib are this machine's. Their headers are used as they are. The linker gets a stub
# that lists their symbols, so a call that neither they nor macOS have is an error.
class MacOSBuild
  # zig's name for each target, and Apple's.
  TARGETS = {"aarch64-macos" => "arm64-macos", "x86_64-macos" => "x86_64-macos"}.freeze

  # What extconf.rb finds on macOS, and what Ruby's own build defines there.
  FEATURES = %w[HAVE_PTHREAD_SETNAME_NP HAVE_STRLCAT HAVE_STRLCPY
    _XOPEN_SOURCE _DARWIN_C_SOURCE _DARWIN_UNLIMITED_SELECT _REENTRANT].freeze
  RUBY_FEATURES = %w[rb_internal_thread_specific_get rb_postponed_job_preregister].freeze

  # macOS has these in libiconv, which extconf.rb links and zig does not carry.
  ICONV = %w[iconv iconv_open iconv_close].freeze

  CACHE = File.join(Build::ROOT, "tmp/macos/cache")

  def initialize(target)
    @target = target
    @dir = "tmp/macos/#{target}"
    @zig = "#{Build.from_conda("zig", "zig=0.15")}/bin/zig"
    @libraries = Build.from_conda("jansson", "jansson", "zlib")
  end

  # Returns the bundle's path. Aborts on any error or warning.
  def run
    bundle = "#{@dir}/native.bundle"
    Build.quietly({"ZIG_GLOBAL_CACHE_DIR" => CACHE, "ZIG_LOCAL_CACHE_DIR" => CACHE}, @zig, "cc", "-target", @target, "-shared",
      *compile_flags, *Dir["#{Build::SOURCE_DIR}/**/*.c"], stub, "-o", bundle)
    bundle
  end

  private

  def compile_flags
    defines = FEATURES + (RUBY_FEATURES & ruby_symbols).map { |function| "HAVE_#{function.upcase}" }
    includes = [*RbConfig::CONFIG.values_at("rubyarchhdrdir", "rubyhdrdir"), "#{@libraries}/include"]
    ["-O0", "-g0", "-fno-sanitize=undefined", "-std=gnu11", "-D_GNU_SOURCE", "-fvisibility=hidden", "-I#{Build::SOURCE_DIR}",
      *defines.map { |name| "-D#{name}" }, *includes.flat_map { |dir| ["-isystem", dir] }, *Build::WARNINGS, "-Werror"]
  end

  def stub
    symbols = ICONV + ruby_symbols + %w[jansson z].flat_map { |name| symbols_of("#{@libraries}/lib/lib#{name}.so") }
    Build.stamp("#{@dir}/dependencies.tbd", <<~YAML)
      --- !tapi-tbd
      tbd-version: 4
      targets: [ #{TARGETS.fetch(@target)} ]
      install-name: '@rpath/dependencies.dylib'
      exports:
        - targets: [ #{TARGETS.fetch(@target)} ]
          symbols: [ #{symbols.map { |symbol| "_#{symbol}" }.join(", ")} ]
      ...
    YAML
  end

  def ruby_symbols
    config = RbConfig::CONFIG
    symbols_of((config["ENABLE_SHARED"] == "yes") ? "#{config["libdir"]}/#{config["LIBRUBY_SO"]}" : RbConfig.ruby)
  end

  def symbols_of(library) = Build.quietly("nm", "--dynamic", "--defined-only", library).scan(/^\h+ [^A] (\w+)/).flatten
end
