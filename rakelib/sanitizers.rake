# frozen_string_literal: true

require_relative "support/c_tests"
require_relative "support/quick_tests"
require_relative "support/test_runner"

namespace :test do
  desc "Run the C unit tests under AddressSanitizer with UBSan, and under ThreadSanitizer"
  task "c:sanitized" do
    CTests::ADDRESS.run
    # ThreadSanitizer takes every `clone` for a fork, and fails on one that shares memory.
    CTests::THREAD.run(CTests::TESTS.grep_v(/helper_process/))
  end

  desc "Run the quick Ruby tests with the extension built under AddressSanitizer and UBSan"
  task :asan do
    # Ruby itself is not instrumented, and its exceptions jump past the code that would tidy the stack's shadow.
    compiler = "gcc -g -fsanitize=address,undefined -fno-sanitize-recover=all --param=asan-stack=0"
    root = Build.project_copy("tmp/asan", compiler:)

    env = {
      # An older runtime, such as gcc 12's, can leave its allocator locked in a forked child.
      "LD_PRELOAD" => "#{Build.from_conda("libsanitizer", "libsanitizer>=15")}/lib/libasan.so",
      # Ruby frees little at exit, and keeps signal stacks of its own.
      "ASAN_OPTIONS" => "detect_leaks=0:use_sigaltstack=0:allocator_may_return_null=1"
    }
    TestRunner.new(env:, root:).run(QuickTests::ALL - QuickTests::OF_RUBY_ALONE)
  end

  task heavy: %w[c:sanitized asan]
end
