# frozen_string_literal: true

require_relative "build"

# Builds each NAME_test.c under test/c/ against all the code that knows no Ruby, with one set of flags, and runs it.
class CTests
  include Rake::DSL

  LAYERS = %w[util model record analysis prediction formats sinks offline probes native].freeze
  HEADERS = Rake::FileList["#{Build::SOURCE_DIR}/{#{LAYERS.join(",")}}/**/*.h", "test/c/*.h", "test/support/macos/**/*.h"]
  ALL = Rake::FileList["test/c/**/*_test.c"]
  PORTABLE = ALL.grep_v(%r{/(native|probes)/|cpu_timer|helper_process}) # The rest test what only Linux has.
  TESTS = RUBY_PLATFORM.include?("linux") ? ALL : PORTABLE

  def self.sources(layers = LAYERS) = Dir["#{Build::SOURCE_DIR}/{#{layers.join(",")}}/**/*.c"]

  def initialize(name, compiler:, flags:, env: {}, layers: LAYERS, link_flags: nil)
    @dir = "tmp/c/#{name}"
    @compiler = [*compiler, "-g", *flags]
    @env = env
    @layers = layers
    @link_flags = link_flags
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
      Build.quietly(*@compiler, *objects, *(@link_flags || Build.link_flags), "-o", task.name)
    end.name
  end

  def shared_objects
    @shared_objects ||= CTests.sources(@layers).map { |source| object(source) }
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
