# frozen_string_literal: true

require "rbconfig"

# A precompiled gem and a checkout keep one library per Ruby series; a source gem builds a single one, on the load path.
# Asking the file system is quick, whereas a failed `require` makes RubyGems search every installed gem.
for_this_series = "#{File.dirname(__dir__.to_s)}/#{RUBY_VERSION[/\A\d+\.\d+/]}/native.#{RbConfig::CONFIG["DLEXT"]}"
require File.exist?(for_this_series) ? for_this_series : "gvl_tracing/native"
