# frozen_string_literal: true

require_relative "gvl_tracing"
require_relative "gvl_tracing/integrations/environment"
require_relative "gvl_tracing/railtie" if defined?(Rails::Railtie)
