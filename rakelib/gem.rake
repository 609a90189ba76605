# frozen_string_literal: true

require "bundler/gem_helper"

Bundler::GemHelper.install_tasks(dir: File.expand_path("..", __dir__))
