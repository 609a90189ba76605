# frozen_string_literal: true

target :lib do
  check "lib"
  configure_code_diagnostics { |levels| levels[Steep::Diagnostic::Ruby::UnannotatedEmptyCollection] = nil }
  signature "sig"
  library "digest", "fileutils", "io-console", "json", "net-http", "open3", "openssl", "optparse", "pathname", "shellwords", "socket", "tempfile",
    "time", "timeout", "tmpdir", "uri", "zlib"
end
