# frozen_string_literal: true

require_relative "support/build"

desc "Check that the extension compiles without warnings under gcc, clang and conda-forge's newest gcc"
task :warnings do
  # conda-forge's gcc does not search /usr/include, so it gets conda-forge's libraries.
  newest_gcc = Dir["#{Build.from_conda("gcc", "gcc_impl_linux-64")}/bin/*-gcc"].first
  compilers = {"gcc" => nil, "clang" => nil, newest_gcc => Build.from_conda("jansson", "jansson", "zlib")}

  compilers.each do |compiler, prefix|
    output = Build.extension("tmp/warnings", compiler:, prefix: prefix || Build::LIBRARY_PREFIX)
    abort output if output.include?("warning:") # -Werror does not reach the linker.
    puts "No warnings from #{Build.quietly(compiler, "--version").lines.first}"
  end
end

task "test:heavy" => :warnings
