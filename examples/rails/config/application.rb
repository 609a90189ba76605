# frozen_string_literal: true

ENV["BUNDLE_GEMFILE"] ||= File.expand_path("../Gemfile", __dir__)
require "bundler/setup"

require "logger"
require "securerandom"
require "rails"
require "action_controller/railtie"
require "action_view/railtie"
require "active_job/railtie"
require "active_record/railtie"
require "rails/test_unit/railtie"

Bundler.require(*Rails.groups)

module Shop
  class Application < Rails::Application
    config.load_defaults Rails::VERSION::STRING.to_f
    config.eager_load = config.cache_classes = true
    config.secret_key_base = SecureRandom.hex(64)
    config.yjit = false if ENV["SHOP_YJIT"] == "off"
    config.logger = Logger.new($stderr)
    config.log_level = :warn
  end
end
