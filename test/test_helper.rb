# frozen_string_literal: true

require "minitest/autorun"
require "fileutils"
require "json"
require "tmpdir"

require_relative "support/capabilities"
require_relative "support/scenario"
require_relative "support/trace_rows"

# Tests trace a child Ruby, so that no test's threads, hooks or crashes reach another.
class GvlTest < Minitest::Test
  include Capabilities

  ROOT = File.expand_path("..", __dir__)
  MN_THREADS = {"RUBY_MN_THREADS" => "1"}.freeze

  # Runs the class's tests a second time under M:N scheduling, where Ruby has it.
  def self.repeat_under_mn_threads
    return if RUBY_VERSION < "3.3"

    const_set(:UnderMNThreads, Class.new(self) do
      def scenario(code, env: {}, **options, &block) = super(code, env: {**MN_THREADS, **env}, **options, &block)
    end)
  end

  # Runs the class's tests a second time with every method compiled at its first call. conda-forge's 3.2 has no YJIT.
  # Only a helper process can name the calls that compiled code makes.
  def self.repeat_under_yjit
    return if RUBY_VERSION < "3.3"

    const_set(:UnderYJIT, Class.new(self) do
      def after_setup = needs(:helper_processes) && super

      def scenario(code, flags: [], **options, &block) = super(code, flags: ["--yjit", "--yjit-call-threshold=1", *flags], **options, &block)
    end)
  end

  # A folder that lasts as long as the test.
  def scratch = @scratch ||= File.realpath(Dir.mktmpdir("gvl-test"))

  def after_teardown
    FileUtils.rm_rf(@scratch) if @scratch
    super
  end

  # Runs `code` in a folder of its own, after test/support/prelude.rb. Fails on a crash or a hang and, unless
  # `success: false`, on any other failure. A block is called with the Scenario repeatedly while the child lives.
  #
  # Under M:N scheduling it ends with `exit!`: Ruby can crash by freeing the VM under a joined thread that the OS paused
  # during its last steps.
  def scenario(code, success: true, **options, &while_running)
    code += "\n;exit!(true)" if options.fetch(:env, {}) >= MN_THREADS
    run = Scenario.new(Dir.mktmpdir("run", scratch), code, **options)
    run.wait(&while_running)
    flunk "hung:\n#{run.output}" unless run.status
    flunk "crashed:\n#{run.output}" if run.crashed?
    assert_predicate run.status, :success?, run.output if success
    run
  end

  # Traces `code` into out.json, and returns the scenario.
  def traced(code, options = "", **scenario_options)
    scenario(%(GvlTracing.start("out.json", #{options}) do\n#{code}\nend), **scenario_options)
  end
end
