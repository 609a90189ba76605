# frozen_string_literal: true

# `gvl-tracing run` makes every Ruby under its command require this file. The extension suits only the Ruby that it was
# built for, so this file keeps to syntax that any Ruby can read.
require "rbconfig"

engine, version, load_path = ENV["GVL_TRACING_RUBY"].to_s.split(" ", 3)
if engine == RUBY_ENGINE && version == RbConfig::CONFIG["ruby_version"]
  # So that a bundle which lacks this gem can load it all the same.
  $LOAD_PATH.concat(load_path.to_s.split(File::PATH_SEPARATOR))
  require "gvl-tracing"
elsif engine && ENV["GVL_TRACING_OWNER"].to_s.start_with?("v")
  # Only while nothing is traced. Under a traced program, this process's output may be captured.
  warn "gvl-tracing: process #{Process.pid} is not traced: it runs #{RUBY_ENGINE} #{RUBY_VERSION}, " \
    "and gvl-timeline was installed for #{engine} #{version}"
end
