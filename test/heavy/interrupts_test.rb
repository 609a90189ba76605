# frozen_string_literal: true

require "test_helper"
require "support/entry_points"
require "support/rails_app"

# Interrupts each public entry point and each integration. INTERRUPTS=n sets how often.
class ManyInterruptsTest < GvlTest
  extend EntryPoints

  COUNT = Integer(ENV.fetch("INTERRUPTS", 1000))

  RAILS = <<~RUBY.freeze
    %w[rails action_controller/railtie active_job/railtie gvl-timeline].each { |feature| require feature }
    class App < Rails::Application
      config.eager_load = false
      config.logger = Logger.new(nil)
      config.secret_key_base = "x" * 64
      config.gvl_tracing.child_spans = config.gvl_tracing.publish = true
    end
    App.initialize!
    class Job < ActiveJob::Base
      def perform = nil
    end
    #{EntryPoints::RECORDING}
  RUBY

  # Rails rescues much itself, so these interrupt only the gem's part of the work.
  INTEGRATIONS = {
    rack: [
      <<~RUBY,
        #{RAILS}
        app = GvlTracing::Rack::Middleware.new(->(_) { [200, {}, ["ok"]] }, name: ->(env) { env.size.to_s }, server_timing: ->(env) { env.any? })
      RUBY
      'app.call({"HTTP_X_REQUEST_START" => "t=1700000000.5"}).last.close'
    ],
    active_job: [
      <<~RUBY,
        #{RAILS}
        job = Class.new(Job) { def perform_now = nil }
        job.prepend(GvlTracing::Railtie.const_get(:Hooks)::Job)
        instance = job.new
      RUBY
      "instance.perform_now"
    ],
    child_spans: [
      "#{RAILS}\nsubscriber = GvlTracing::Railtie.const_get(:ChildSpans).new\npayload = {name: 'Load'}",
      'subscriber.start("sql.active_record", 1, payload); subscriber.finish("sql.active_record", 1, payload)'
    ]
  }.freeze

  interrupt_each(EntryPoints::CORE, COUNT)
  interrupt_each(INTEGRATIONS, COUNT) { RailsApp.environment(:newest).except("RUBYLIB") }
end
