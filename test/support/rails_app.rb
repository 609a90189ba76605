# frozen_string_literal: true

require "fileutils"
require "open3"
require "tmpdir"

# A copy of examples/rails, and one of the bundles in gemfiles/ to run it with.
class RailsApp
  CHECKOUT = File.expand_path("../..", __dir__)
  BUNDLES = {newest: "rails", old: "rails-old"}.freeze
  OTHER_BUNDLES = {opentelemetry: "rails-opentelemetry"}.freeze
  DEADLINE = 240

  # What the test runner and the benchmarks set for their own processes.
  UNSET = {"GEM_PATH" => nil, "MT_NO_PLUGINS" => nil, "SEED" => nil}.freeze

  # What `bundle exec` would set. Test files run side by side, and only one of them may install.
  def self.environment(generation)
    (@environments ||= {})[generation] ||= File.open(File.join(CHECKOUT, "gemfiles/rails.gemfile")) do |lock|
      lock.flock(File::LOCK_EX)
      bundle = BUNDLES.merge(OTHER_BUNDLES).fetch(generation)
      variables, status = Open3.capture2(UNSET, *%w[bin/with-ruby any bin/with-gems], bundle, "env", "-0", chdir: CHECKOUT)
      raise "the #{generation} bundle could not be installed" unless status.success?

      UNSET.merge(variables.split("\0").to_h { |pair| pair.split("=", 2) })
    end
  end

  attr_reader :root, :env

  def initialize(root, generation = :newest)
    @root = root
    @env = self.class.environment(generation)
    example = File.join(CHECKOUT, "examples/rails")
    FileUtils.cp_r((Dir.children(example) - %w[tmp log]).map { |name| File.join(example, name) }, root)
    FileUtils.cp(File.join(__dir__, "puma_config.rb"), path("config/puma.rb"))
  end

  def path(name) = File.join(root, name)

  def write(name, text)
    FileUtils.mkdir_p(File.dirname(path(name)))
    File.write(path(name), text)
  end

  # Replaces the example's own settings of `config.gvl_tracing`.
  def configure(**settings)
    lines = settings.map { |name, value| "Rails.application.config.gvl_tracing.#{name} = #{value.inspect}\n" }
    tap { write("config/initializers/gvl_tracing.rb", lines.join) }
  end

  # "NAME:12", for the line of that file which holds the text.
  def line_of(name, text) = "#{name}:#{File.readlines(path(name)).index { |line| line.include?(text) } + 1}"

  # Returns the output, and raises unless the command succeeds.
  def run(*command, env: {})
    output, status = Open3.capture2e(self.env.merge(env), "timeout", "--kill-after=5", DEADLINE.to_s, *command, chdir: root)
    output.force_encoding("UTF-8")
    status.success? ? output : raise("`#{command.join(" ")}` failed (#{status}):\n#{output}")
  end
end
