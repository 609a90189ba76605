# frozen_string_literal: true

require "gvl_tracing/sidekiq"
require_relative "work"

RubyVM::YJIT.enable
Sidekiq.configure_server { |config| config.server_middleware { |chain| chain.prepend GvlTracing::Sidekiq::Middleware } }

class MailJob
  include Sidekiq::Job

  def perform(steps) = Work.perform(steps)
end

class ImportJob < MailJob
end
