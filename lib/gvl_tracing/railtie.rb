# frozen_string_literal: true

require "rails/railtie"

require_relative "."
require_relative "integrations/railtie/child_spans"
require_relative "integrations/railtie/hooks"
require_relative "integrations/railtie/recordings"

module GvlTracing
  # Makes a Rails application's requests, jobs and tests into spans. docs/rails.md describes `config.gvl_tracing`.
  class Railtie < ::Rails::Railtie
    # A Struct, so that a misspelt setting raises.
    Settings = Struct.new(:requests, :jobs, :child_spans, :server_timing, :publish, :output, :monitor, :flight_recorder,
      :listen, :signals, :metrics, :native, :branches)
    private_constant :Settings

    config.gvl_tracing = Settings.new(requests: true, jobs: true, signals: true)

    # After the application's own initializers, which may change the settings. This one belongs to the application too:
    # as the Railtie's, it would pull them ahead of every later gem's.
    ::ActiveSupport.on_load(:before_configuration, run_once: true) do
      ::Rails::Application.initializer "gvl_tracing.spans", after: :load_config_initializers do |app|
        settings = app.config.gvl_tracing
        Hooks.wrap_requests(app, settings.server_timing) if settings.requests
        Hooks.wrap_jobs if settings.jobs
        ChildSpans.subscribe(settings.child_spans) if settings.child_spans
      end
    end

    # Only with GVL_TRACING do these record, but they bring the stall assertions too.
    initializer "gvl_tracing.tests" do
      ::ActiveSupport.on_load(:active_support_test_case) { require_relative "minitest" }
      require_relative "rspec" if defined?(::RSpec.configure)
    end

    config.after_initialize { |app| Recordings.new(app.config.gvl_tracing, app.root).start }
  end
end
