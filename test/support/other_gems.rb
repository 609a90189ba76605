# frozen_string_literal: true

require "open3"

# Lets a scenario require the gems of a file in gemfiles/, without Bundler.
module OtherGems
  WITH_GEMS = File.expand_path("../../bin/with-gems", __dir__)

  # Ruby's -I flags. It installs the gems if need be.
  def self.flags(gemfile)
    (@flags ||= {})[gemfile] ||= begin
      script = "puts Gem.loaded_specs.except('bundler').values.flat_map(&:full_require_paths)"
      paths, status = Open3.capture2(WITH_GEMS, gemfile, RbConfig.ruby, "-e", script)
      status.success? ? paths.lines(chomp: true).map { |path| "-I#{path}" } : raise("could not install the gems of #{gemfile}")
    end
  end
end
