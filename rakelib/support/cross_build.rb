# frozen_string_literal: true

require_relative "build"
require_relative "zig"

# Compiles and links the extension for another system.
#
# Ruby, jansson and zlib are this machine's. Their headers are used as they are. The linker gets a stub
# that lists their symbols, so a call that neither they nor that system have is an error.
class CrossBuild
  RUBY_FEATURES = %w[rb_internal_thread_specific_get rb_postponed_job_preregister].freeze

  def initialize(target)
    @target = target
    @dir = "tmp/cross/#{target}"
  end

  # Returns the library's path. Aborts on any error or warning.
  def run
    library = "#{@dir}/#{self.class::LIBRARY}"
    compile("-shared", *Dir["#{Build::SOURCE_DIR}/**/*.c"], *link_flags, "-o", library)
    library
  end

  private

  def compile(*arguments) = Build.quietly(*Zig.cc(@target), *compile_flags, *arguments)

  def compile_flags
    defines = self.class::FEATURES + (RUBY_FEATURES & ruby_symbols).map { |function| "HAVE_#{function.upcase}" }
    includes = RbConfig::CONFIG.values_at("rubyarchhdrdir", "rubyhdrdir")
    ["-g0", "-std=gnu11", "-D_GNU_SOURCE", "-fvisibility=hidden", "-I#{Build::SOURCE_DIR}",
      *defines.map { |name| "-D#{name}" }, *includes.flat_map { |dir| ["-isystem", dir] }, *Build::WARNINGS, "-Werror"]
  end

  def dependencies_symbols = ruby_symbols + %w[jansson z].flat_map { |name| symbols_of("#{Zig.libraries}/lib/lib#{name}.so") }

  def ruby_symbols
    config = RbConfig::CONFIG
    symbols_of((config["ENABLE_SHARED"] == "yes") ? "#{config["libdir"]}/#{config["LIBRUBY_SO"]}" : RbConfig.ruby)
  end

  def symbols_of(library) = Build.quietly("nm", "--dynamic", "--defined-only", library).scan(/^\h+ [^A] (\w+)/).flatten
end
