# frozen_string_literal: true

require "rake/extensiontask"
require_relative "support/build"

ENV["MAKEFLAGS"] ||= "-j#{Etc.nprocessors}"

extension = Rake::ExtensionTask.new("native") do |task|
  task.ext_dir = Build::SOURCE_DIR
  task.lib_dir = "lib/gvl_tracing/#{Build::RUBY_SERIES}"
  task.source_pattern = "**/*.{c,h}"
  task.config_options = Build.extconf_options
end

# The Makefile lists the sources and the flags, so it is stale once either list changes.
inputs = [RbConfig.ruby, *extension.config_options, *Build::WARNINGS, *Dir["#{Build::SOURCE_DIR}/**/*.{c,h}"]]
file "#{Build::EXTENSION_DIR}/Makefile" => Build.stamp("#{Build::EXTENSION_DIR}/inputs", inputs.join("\n"))
