# frozen_string_literal: true

require_relative "support/build"
require_relative "support/quick_tests"
require_relative "support/test_runner"

namespace :test do
  desc "Run the quick tests of the hooks on the jmp backend"
  task(jmp: :compile) { TestRunner.new(env: {"GVL_TRACING_BACKEND" => "jmp"}).run(QuickTests::OF_HOOKS) }

  desc "Build the probes for aarch64, and run the patch point's C test under QEMU"
  task :aarch64 do
    program = "tmp/c/aarch64/patch_point_test"
    sources = ["test/c/probes/patch_point_test.c", "#{Build::SOURCE_DIR}/util/text.c", *Dir["#{Build::SOURCE_DIR}/probes/*.c"]]
    FileUtils.mkdir_p(File.dirname(program))
    Build.quietly("aarch64-linux-gnu-gcc", "-O2", "-static", *Build.compile_flags, "-Werror", *sources, "-o", program)
    puts Build.quietly("qemu-aarch64", program)

    notes = Build.quietly("aarch64-linux-gnu-readelf", "--notes", program)
    abort "No USDT note has aarch64's registers:\n#{notes}" unless notes.match?(/Name: wants_gvl\n.*\n *Arguments: 8@x\d+ 8@x\d+$/)
  end

  task heavy: %w[jmp aarch64]
end
