# frozen_string_literal: true

require "open3"
require "tmpdir"
require_relative "command_line"

# Builds the libraries in native/, records inside them, and asks the command what it finds. For a GvlTest.
module NativeCode
  include CommandLine

  SOURCES = File.join(__dir__, "native")
  HEADERS = RbConfig::CONFIG.values_at("rubyhdrdir", "rubyarchhdrdir").map { |folder| "-I#{folder}" }.freeze
  # Ruby 3.2 samples only at its scheduler's ticks, which are 100 ms apart.
  LONG = (RUBY_VERSION < "3.3") ? 0.45 : 0.2

  class << self
    def library(name) = (@libraries ||= {})[name] ||= compile("#{SOURCES}/#{name}.c", "#{folder}/#{name}.so")

    def compile(source, output, *flags, compiler: "cc")
      tool(compiler, "-O2", "-g", "-fomit-frame-pointer", "-shared", "-fPIC", "-D_GNU_SOURCE", "-Wl,--build-id", *HEADERS, *flags, source, "-o", output)
      output
    end

    def tool(*command)
      output, status = Open3.capture2e(*command)
      status.success? ? output : raise("#{command.join(" ")} failed:\n#{output}")
    end

    private

    def folder = @folder ||= File.realpath(Dir.mktmpdir("gvl-native")).tap { |made| Minitest.after_run { FileUtils.rm_rf(made) } }
  end

  # Code that loads the extension, and starts a thread that wants the GVL. It has two lines.
  def with_digester(path = NativeCode.library("digester"))
    "require #{path.dump}\nblocked(Thread.new { loop { sleep 0.001 } })\n"
  end

  # `code` begins on line 4, once the other thread has had a turn.
  def recorded(code, library: NativeCode.library("digester"), with: "native: true", **options)
    scenario(%(#{with_digester(library)}GvlTracing.start("out.json", #{with}) do naps(3)\n#{code}\nend), **options)
  end

  def native_report(trace, *options, **env) = gvl_tracing("report", trace, "--native", "--json", *options, **env).json

  def call_in(report, method, kind = "c_call")
    report[:native].find { |call| call[:kind] == kind && method === call[:method] } or flunk "no #{method} in #{report[:native]}"
  end

  def symbols(frames) = frames.map { |frame| frame[:symbol] }

  def line_of(comment, file = "digester.c") = File.readlines("#{SOURCES}/#{file}").index { |line| line.end_with?("// #{comment}\n") } + 1
end
