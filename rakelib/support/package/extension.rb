# frozen_string_literal: true

require_relative "../build"
require_relative "../zig"
require_relative "jansson"

module Package
  # Compiles the extension for one platform and one Ruby with zig, which carries the headers of glibc and musl, and
  # the symbols of each of their versions. Ruby's symbols stay undefined, for the loading process to supply.
  class Extension
    RUBY_SOURCES = Dir["#{Build::SOURCE_DIR}/{cruby,binding}/**/*.c"].freeze
    OTHER_SOURCES = (Dir["#{Build::SOURCE_DIR}/**/*.c"] - RUBY_SOURCES).freeze

    # zig keeps each object by its source and flags, so what knows no Ruby is compiled once for all Rubies.
    CACHE = File.join(Build::ROOT, "tmp/package/cache")

    # What Ruby's own flags give a source build. Profilers get symbols and unwind tables, but no debugging information.
    COMPILE_FLAGS = %w[-fstack-protector-strong -D_FORTIFY_SOURCE=2 -fno-plt -g0].freeze
    ZIG_FLAGS = %w[-OReleaseFast -flto -fomit-frame-pointer -fasync-unwind-tables -fno-strip -fno-soname --build-id=sha1].freeze

    def initialize(target, ruby)
      @target = target
      @ruby = ruby
    end

    # Returns the library's path.
    def build
      library = shared_library("#{@ruby.series}/native.so", *ZIG_FLAGS, "--version-script", "#{__dir__}/exports.map",
        "--script", "#{__dir__}/probes.ld", *sources, zlib_stub)
      Build.quietly("#{@target[/\A\w+/]}-linux-gnu-strip", "--strip-debug", library) # zig's part of libc brings some.
      library
    end

    private

    def sources
      [
        *with_flags(Jansson.sources, *Jansson.flags),
        *with_flags(OTHER_SOURCES, *own_flags.grep_v(/\A-DHAVE_RB_/)),
        *with_flags(RUBY_SOURCES, *own_flags, *@ruby.include_flags)
      ]
    end

    def with_flags(files, *flags) = ["-cflags", *COMPILE_FLAGS, *flags, "--", *files]

    def own_flags = [*@ruby.extconf_flags, "-I#{Build::SOURCE_DIR}", "-I#{Jansson.include_dir}", "-isystem", "#{Zig.libraries}/include"]

    # The gem uses the system's zlib, which every distribution has and keeps patched. The linker needs only its
    # names. Those without a version are the ones that all its releases have.
    def zlib_stub
      names = Build.quietly("nm", "--dynamic", "#{Zig.libraries}/lib/libz.so").scan(/^\h+ T (\w+)$/).flatten
      source = Build.stub_source("tmp/package/zlib_stub.c", names)
      shared_library("libz.so.1", "-fsoname=libz.so.1", "-OReleaseFast", source)
    end

    def shared_library(name, *arguments)
      path = "tmp/package/#{@target}/#{name}"
      FileUtils.mkdir_p(File.dirname(path))
      Build.quietly(Zig.program, "build-lib", "-dynamic", "-lc", "-target", @target,
        "-femit-bin=#{path}", "--cache-dir", CACHE, "--global-cache-dir", CACHE, *arguments)
      path
    end
  end
end
