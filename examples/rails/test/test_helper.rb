# frozen_string_literal: true

ENV["RAILS_ENV"] ||= "test"
require_relative "../config/environment"
require "rails/test_help"

# PARALLEL_WORKERS=2 runs the tests side by side, in processes or, with SHOP_PARALLEL=threads, in threads.
ActiveSupport::TestCase.parallelize(workers: 1, with: ENV.fetch("SHOP_PARALLEL", "processes").to_sym)
