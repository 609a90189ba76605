# frozen_string_literal: true

require_relative "build"

# conda-forge's zig as a C compiler. It carries the C headers of macOS and musl, and the lists of what they export.
module Zig
  CACHE = File.join(Build::ROOT, "tmp/zig")

  class << self
    def program = @program ||= "#{Build.from_conda("zig", "zig=0.15")}/bin/zig"

    # The command that compiles for `target`. jansson's and zlib's headers are those for this machine.
    def cc(target)
      ["env", "ZIG_GLOBAL_CACHE_DIR=#{CACHE}", "ZIG_LOCAL_CACHE_DIR=#{CACHE}", program,
        "cc", "-target", target, "-O0", "-fno-sanitize=undefined", "-isystem", "#{libraries}/include"]
    end

    # A prefix with jansson and zlib alone, since /usr/include has glibc's headers beside theirs.
    def libraries = @libraries ||= Build.from_conda("jansson", "jansson", "zlib")
  end
end
