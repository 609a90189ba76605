# frozen_string_literal: true

source Gem.default_sources.first

gemspec

# Only what building and the quick tests need. Heavier groups each have a file in gemfiles/.
gem "minitest", "~> 5.20"
gem "rake", "~> 13.0"
gem "rake-compiler", "~> 1.2"
