# frozen_string_literal: true

require_relative "support/lint"

desc "Run every linter and the type checker"
task :lint do
  # One run reports everything, so a failure does not stop the linters after it.
  failed = Rake::Task.tasks.select { |task| task.name.start_with?("lint:") }.reject do |task|
    puts task.name
    task.invoke
    true
  rescue SystemExit
    false
  end
  abort "Failed: #{failed.join(", ")}" unless failed.empty?
end

namespace :lint do
  desc "Check the Ruby code with Standard"
  task(:ruby) { Lint.gem_tool("standardrb") }

  desc "Check lib/ against sig/ with Steep"
  task(:types) { Lint.gem_tool("steep", "check", "--jobs=2") }

  desc "Check the layout of the C code with clang-format"
  task(:c_format) { Lint.run(Lint.llvm_tool("clang-format"), "--dry-run", "--Werror", *Lint.files("*.c", "*.h")) }

  desc "Check the C code with clang-tidy"
  task c: "#{Build::EXTENSION_DIR}/Makefile" do
    ruby_headers = RbConfig::CONFIG.values_at("rubyhdrdir", "rubyarchhdrdir").flat_map { |dir| ["-isystem", dir] }
    tidy = [Lint.llvm_tool("clang-tidy"), "--quiet", "{}", "--", *Build.compile_flags, *ruby_headers, *Lint.features]
    Lint.run("xargs", "-0", "-P#{Etc.nprocessors}", "-I{}", *tidy, stdin_data: Lint.files("*.c").join("\0"))
  end

  desc "Check the shell scripts with ShellCheck"
  task(:shell) { Lint.run("shellcheck", *Lint.scripts("bash")) }

  desc "Check the JavaScript with Oxlint"
  task(:js) { Lint.run("npx", "--yes", "oxlint@1.99.0", "--deny-warnings", *Lint.files("*.js")) }
end

desc "Correct what the formatters can"
task :format do
  Lint.run(Lint.llvm_tool("clang-format"), "-i", *Lint.files("*.c", "*.h"))
  Lint.gem_tool("standardrb", "--fix", "--fail-level=fatal")
end
