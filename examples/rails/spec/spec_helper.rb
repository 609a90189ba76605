# frozen_string_literal: true

ENV["RAILS_ENV"] ||= "test"
require_relative "../config/environment"
require "rack/mock"

module Requests
  def get(path) = Rack::MockRequest.new(Rails.application).get(path)
end

RSpec.configure { |config| config.include(Requests) }
