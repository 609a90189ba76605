# frozen_string_literal: true

require "bundler"
require_relative "build"

# Finds the project's files and runs linters on them.
module Lint
  # Releases differ in how they lay code out, so prefer the one that CI has.
  LLVM_VERSION = 14

  class << self
    # Tracked and new files, but not ignored or deleted ones.
    def files(*patterns)
      listing = Build.quietly("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", *patterns)
      listing.split("\0").select { |path| File.file?(path) }
    end

    def scripts(interpreter)
      files.select { |path| File.open(path, "rb", &:gets)&.match?(/\A#!.*\b#{interpreter}$/) }
    end

    # The -DHAVE_ flags that extconf.rb finds, so that clang-tidy reads the code that is really built.
    def features
      File.read("#{Build::EXTENSION_DIR}/Makefile").scan(/-DHAVE_\w+/)
    end

    def llvm_tool(name)
      pinned = "#{name}-#{LLVM_VERSION}"
      (ENV["PATH"].split(":").any? { |dir| File.executable?("#{dir}/#{pinned}") }) ? pinned : name
    end

    def gem_tool(*command)
      Bundler.with_unbundled_env { run("bin/with-gems", "lint", *command) }
    end

    # Says nothing unless the linter objects.
    def run(*command, **options)
      output, status = Open3.capture2e(*command, **options)
      abort output.gsub(/^\d+ warnings? generated\.\n/, "") unless status.success?
    rescue Errno::ENOENT
      abort "#{command.first} is not installed; .ci/run lists the Debian packages."
    end
  end
end
