# frozen_string_literal: true

require_relative "support/c_tests"
require_relative "support/musl_build"

desc "Check that the extension compiles and links for musl, on arm64 and x86-64, with conda-forge's zig"
task :musl do
  MuslBuild::TARGETS.each { |target| puts "Built #{MuslBuild.new(target).run}" }
end

desc "Run the C tests of OS threads, CPU timers, helper processes and patching, linked with musl"
task "test:musl" do
  compiler = Zig.cc("#{RbConfig::CONFIG["host_cpu"]}-linux-musl")
  # There is no zlib for musl here, so the linker must drop the functions that call it.
  tests = CTests.new("musl", compiler:, flags: %w[-ffunction-sections], layers: %w[util probes], link_flags: %w[-Wl,--gc-sections])
  tests.run(CTests::ALL.grep(/cpu_timer|helper_process|os_thread|patch_point/))
end

task "test:heavy" => %w[musl test:musl]
