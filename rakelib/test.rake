# frozen_string_literal: true

require_relative "support/c_tests"
require_relative "support/quick_tests"
require_relative "support/test_runner"

$stdout.sync = true

desc "Run the quick tier of tests"
task test: %w[test:c test:ruby]

namespace :test do
  desc "Run the quick Ruby tests"
  task(ruby: :compile) { TestRunner.new.run(QuickTests::ALL) }

  desc "Run the C unit tests"
  task(:c) { CTests::PLAIN.run }

  desc "Run the Ruby and C test files in FILES, one a line"
  task :files do
    c_files, ruby_files = ENV.fetch("FILES").split("\n").partition { |file| file.end_with?(".c") }
    CTests::PLAIN.run(c_files) if c_files.any?
    next if ruby_files.empty?

    Rake::Task[:compile].invoke
    TestRunner.new.run(ruby_files)
  end

  # Other files add to the second tier with `task "test:heavy" => :name`.
  desc "Run the second tier of tests, which needs heavy tools"
  task(heavy: :compile) { TestRunner.new.run(Dir["test/heavy/*_test.rb"]) }
end
