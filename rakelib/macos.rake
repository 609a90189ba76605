# frozen_string_literal: true

require_relative "support/macos_build"

desc "Check that the extension compiles and links for macOS, on arm64 and x86-64, with conda-forge's zig"
task :macos do
  MacOSBuild::TARGETS.each_key do |target|
    puts "Built #{MacOSBuild.new(target).run}"
  end
end

task "test:heavy" => :macos
