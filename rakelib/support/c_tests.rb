# frozen_string_literal: true

require_relative "build"

# Builds each NAME_test.c under test/c/ against all the code that knows no Ruby, with one set of flags, and runs it.
class CTests
  include Rake::DSL

  LAYERS = "{util,model,record,analysis,prediction,formats,sinks,offline,probes,native}"
  SOURCES = Rake::FileList["#{Build::SOURCE_DIR}/#{LAYERS}/**/*.c"]
  HEADERS = Rake::FileList["#{Build::SOURCE_DIR}/#{LAYERS}/**/*.h", "test/c/*.h"]
  TESTS = Rake::FileList["test/c/**/*_test.c"]

  def initialize(name, compiler:, flags:, env: {})
    @dir = "tmp/c/#{name}"
    @compiler = [compiler, "-g", *flags]
    @env = env
  end

  def run(tests = TESTS)
    programs = tests.map { |test| program(test) }
    multitask(@dir => programs).invoke
    failed = programs.reject do |path|
      puts path
      system(@env, path)
    end
    abort "Failed: #{failed.join(", ")}" unless failed.empty?
  end

  private

  def program(test)
    objects = [object(test), *shared_objects]
    file("#{@dir}/#{File.basename(test, ".c")}" => objects) do |task|
      Build.quietly(*@compiler, *objects, *Build.link_flags, "-o", task.name)
    end.name
  end

  def shared_objects
    @shared_objects ||= SOURCES.map { |source| object(source) }
  end

  def object(source)
    command = [*@compiler, *Build.compile_flags, "-Werror"]
    file("#{@dir}/#{File.basename(source, ".c")}.o" => [source, *HEADERS, Build.stamp("#{@dir}/flags", command.shelljoin)]) do |task|
      Build.quietly(*command, "-c", source, "-o", task.name)
    end.name
  end

  PLAIN = new("plain", compiler: ENV.fetch("CC", "cc"), flags: %w[-O2])
  ADDRESS = new("address", compiler: "clang", flags: %w[-O1 -fsanitize=address,undefined -fno-sanitize-recover=all])
  THREAD = new("thread", compiler: "clang", flags: %w[-O1 -fsanitize=thread], env: {"TSAN_OPTIONS" => "halt_on_error=1"})
end
