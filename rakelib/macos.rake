# frozen_string_literal: true

require_relative "support/c_tests"
require_relative "support/macos_build"
require_relative "support/quick_tests"
require_relative "support/test_runner"

desc "Check that the extension compiles and links for macOS, on arm64 and x86-64, with conda-forge's zig"
task :macos do
  builds = MacOSBuild::TARGETS.keys.map { |target| MacOSBuild.new(target) }
  builds.each { |build| puts "Built #{build.run}" }
  builds.first.check(CTests::PORTABLE)
end

desc "Run the quick tests of the C on Linux, with the code for macOS and without the Linux-only features"
task "test:as_macos" do
  stand_ins = File.join(Build::ROOT, "test/support/macos")
  compiler = ["cc", "-I#{stand_ins}", "-include", "#{stand_ins}/as_macos.h"]
  CTests.new("as_macos", compiler:, flags: %w[-O0], layers: %w[util]).run(CTests::PORTABLE.grep(%r{/util/}))

  root = Build.project_copy("tmp/as_macos", compiler: compiler.shelljoin)
  TestRunner.new(env: {"AS_MACOS" => "1"}, root:).run(QuickTests::ALL - QuickTests::OF_RUBY_ALONE - QuickTests::OF_ANY_SYSTEM)
end

task "test:heavy" => %w[macos test:as_macos]
