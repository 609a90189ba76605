# frozen_string_literal: true

require "rbconfig"

# A checkout keeps one library per Ruby series; an installed gem has a single one on the load path.
# Asking the file system is quick, whereas a failed `require` makes RubyGems search every installed gem.
built_in_checkout = "#{File.dirname(__dir__.to_s)}/#{RUBY_VERSION[/\A\d+\.\d+/]}/native.#{RbConfig::CONFIG["DLEXT"]}"
require File.exist?(built_in_checkout) ? built_in_checkout : "gvl_tracing/native"
