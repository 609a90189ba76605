# frozen_string_literal: true

# Bundler requires a gem by its name.
require_relative "gvl-tracing"

# `gvl-tracing run` has loaded that file already, before there was a Rails for it to find.
require_relative "gvl_tracing/railtie" if defined?(Rails::Railtie)
