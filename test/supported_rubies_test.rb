# frozen_string_literal: true

require "open3"
require_relative "test_helper"

class SupportedRubiesTest < GvlTest
  def test_the_gemspec_accepts_only_the_series_that_the_gem_knows
    requirement = Gem::Specification.load("#{ROOT}/gvl-timeline.gemspec").required_ruby_version
    accepted = %w[3.1.7 3.2.0 4.0.99 4.1.0.preview1 4.1.0.dev 4.1.0 5.0.0].select { |version| requirement.satisfied_by?(Gem::Version.new(version)) }
    assert_equal %w[3.2.0 4.0.99], accepted
  end

  def test_the_build_refuses_a_later_series
    output, status = Open3.capture2e(RbConfig.ruby, "-W0", "-e", "RUBY_VERSION = '4.1.0'; load ARGV[0]",
      "#{ROOT}/ext/gvl_tracing/extconf.rb", chdir: scratch)
    refute_predicate status, :success?
    assert_match(/\Agvl-timeline supports CRuby 3.2 to 4.0, and could crash Ruby 4.1.0: use /, output)
  end
end
