# frozen_string_literal: true

# `gvl-tracing run` makes every Ruby under its command require this file. The extension suits only the Ruby that it was
# built for, so this file keeps to syntax that any Ruby can read.
require "rbconfig"

if ENV["GVL_TRACING_RUBY"] == "#{RUBY_ENGINE} #{RbConfig::CONFIG["ruby_version"]}"
  require "gvl-tracing"
else
  warn "gvl-tracing: process #{Process.pid} is not traced: it runs #{RUBY_ENGINE} #{RUBY_VERSION}, " \
    "and gvl-timeline was installed for #{ENV["GVL_TRACING_RUBY"]}"
end
