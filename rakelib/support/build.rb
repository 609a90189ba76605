# frozen_string_literal: true

require "etc"
require "fileutils"
require "open3"
require "shellwords"

# What the tasks that compile C have in common.
module Build
  ROOT = File.expand_path("../..", __dir__)
  SOURCE_DIR = "ext/gvl_tracing"
  EXTCONF = File.join(ROOT, SOURCE_DIR, "extconf.rb")
  WARNINGS = File.read(File.join(ROOT, SOURCE_DIR, "warnings.txt")).split
  EXTENSION_DIR = "tmp/#{RUBY_PLATFORM}/native/#{RUBY_VERSION}" # Where rake-compiler builds.
  LIBRARY = "native.#{RbConfig::CONFIG["DLEXT"]}"
  RUBY_SERIES = RUBY_VERSION[/\A\d+\.\d+/]
  # bin/with-ruby sets this when it had to get jansson and zlib itself.
  LIBRARY_PREFIX = ENV["JANSSON_DIR"]

  class << self
    def extconf_options(prefix = LIBRARY_PREFIX)
      ["--enable-werror", *(%w[jansson zlib].map { |name| "--with-#{name}-dir=#{prefix}" } if prefix)]
    end

    # Builds the extension from nothing in `dir`, as `gem install` would. Returns what the compiler said.
    def extension(dir, compiler:, prefix: LIBRARY_PREFIX)
      FileUtils.rm_rf(dir)
      FileUtils.mkdir_p(dir)
      quietly({"CC" => compiler}, RbConfig.ruby, EXTCONF, *extconf_options(prefix), chdir: dir)
      quietly("make", chdir: dir)
    end

    # Tests find the library relative to themselves. This returns a copy of the project, in `dir`, that has one built by `compiler`.
    def project_copy(dir, compiler:)
      FileUtils.rm_rf(dir)
      extension("#{dir}/build", compiler:)
      root = "#{dir}/project"
      FileUtils.mkdir_p(root)
      FileUtils.cp_r(Dir["*"] - %w[tmp pkg], root)
      FileUtils.mkdir_p("#{root}/lib/gvl_tracing/#{RUBY_SERIES}")
      FileUtils.cp("#{dir}/build/#{LIBRARY}", "#{root}/lib/gvl_tracing/#{RUBY_SERIES}")
      root
    end

    # C that defines each symbol and no more, for a library that only the linker sees. Returns `path`.
    def stub_source(path, symbols) = stamp(path, symbols.uniq.map { |symbol| "void #{symbol}(void) {}\n" }.join)

    def from_conda(name, *packages)
      prefix, status = Open3.capture2("#{ROOT}/bin/from-conda", name, *packages)
      status.success? ? prefix.chomp : abort
    end

    # For compiling our C without extconf.rb.
    def compile_flags
      includes = LIBRARY_PREFIX ? ["-isystem", "#{LIBRARY_PREFIX}/include"] : pkg_config("--cflags")
      ["-std=gnu11", "-D_GNU_SOURCE", "-pthread", "-I#{SOURCE_DIR}", "-Itest/c", *includes, *WARNINGS]
    end

    def link_flags
      dirs = LIBRARY_PREFIX ? ["-L#{LIBRARY_PREFIX}/lib"] : pkg_config("--libs-only-L")
      [*dirs, *dirs.map { |dir| dir.sub("-L", "-Wl,-rpath,") }, "-ljansson", "-lz", "-lm", "-pthread"]
    end

    # Runs a command, showing its output only if it fails.
    def quietly(*command, **options)
      output, status = Open3.capture2e(*command, **options)
      abort "#{output}\nFailed: #{command.grep(String).shelljoin}" unless status.success?
      output
    end

    # Writes a file only if its text changes, so that what depends on it is rebuilt only then.
    def stamp(path, text)
      FileUtils.mkdir_p(File.dirname(path))
      File.write(path, text) unless File.exist?(path) && File.read(path) == text
      path
    end

    private

    def pkg_config(option)
      @pkg_config ||= {}
      @pkg_config[option] ||= IO.popen(["pkg-config", option, "jansson", "zlib"], err: File::NULL, &:read).shellsplit
    rescue Errno::ENOENT
      []
    end
  end
end
