# frozen_string_literal: true

require_relative "test_helper"
require_relative "support/listening"

# All that is public must keep working for ever. So add to these lists only what the manual describes.
class PublicSurfaceTest < GvlTest
  include Listening

  # Each module that can be named, with its own public methods.
  MODULES = {
    "GvlTracing" => %w[.disable_probes .enable_probes .flight_recorder .listen .mark .measure .metrics .monitor .on_span
      .running? .span .start .stop],
    "GvlTracing::Error" => [],
    "GvlTracing::Rack" => [],
    "GvlTracing::Rack::Middleware" => %w[#call .new],
    "GvlTracing::Railtie" => %w[.new],
    "GvlTracing::Report" => %w[#export #inspect #to_h #to_s .load],
    "GvlTracing::Sidekiq" => [],
    "GvlTracing::Sidekiq::Middleware" => %w[#call .new],
    "GvlTracing::VERSION" => []
  }.freeze

  # What the API returns or yields, with the methods that it has beyond Object's.
  OBJECTS = {
    flight_recorder: %i[dump stop],
    dump: %i[deconstruct deconstruct_keys duration limit members message path to_h trigger with],
    listen: %i[stop],
    monitor: %i[report stop thread_waited waited waiting],
    on_span: %i[stop],
    measure: %i[export to_h],
    span: %i[[] []= attributes caused duration gc name name= raised? running waited]
  }.freeze

  FILTERS = %w[--thread --from --to].freeze
  FLAGS = {
    "run" => %w[-o --output --no-signals --native --branches --dump-on --flight-recorder],
    "report" => %w[--json --html -o --output --source --by --histogram --top --span --native --debug-dir --pid] + FILTERS,
    "explain" => %w[--span --id --slowest --json --pid] + FILTERS,
    "predict" => %w[--threads --workers --timeslice --faster --without --load --json --pid --from --to],
    "view" => %w[--ui --port --timeout --no-browser],
    "merge" => %w[-o --output --from --to],
    "diff" => %w[--json --fail-over --fail-on --allow-partial --min-change --top] + FILTERS,
    "export" => %w[-f --format -o --output --endpoint --send --native --no-native --debug-dir --pid] + FILTERS,
    "annotate" => %w[--intel --debug-dir --pid] + FILTERS,
    "attach" => %w[--seconds -o --output --no-workers --timeout],
    "top" => %w[--interval --count --no-workers --timeout],
    "dump" => %w[-o --output --no-workers --timeout],
    "probes" => []
  }.freeze

  # The quick tier has no framework but Minitest, so these stand in for what loading needs of the others.
  FRAMEWORKS = {
    "rack/body_proxy" => "",
    "rspec/core" => "module RSpec; def self.configure = nil; end",
    "rails/railtie" => <<~RUBY
      module Rails
        class Railtie
          def self.config = Struct.new(:gvl_tracing, :after_initialize).new
          def self.initializer(*) = nil
        end
      end

      module ActiveSupport
        def self.on_load(*) = nil
      end
    RUBY
  }.freeze

  SURVEY = <<~'RUBY'
    def surface(name)
      found = Object.const_get(name)
      return {name => []} unless found.is_a?(Module)

      methods = found.singleton_methods(false).map { ".#{_1}" } + found.public_instance_methods(false).map { "##{_1}" }
      methods << ".new" if found.respond_to?(:new) && !(found < Exception)
      found.constants(false).map { surface("#{name}::#{_1}") }.reduce({name => methods.sort}, :merge)
    end
  RUBY

  def test_privacy_depends_on_who_defines_a_constant_and_not_on_when
    code = 'require "gvl_tracing/report"; require "gvl_tracing"; module GvlTracing; Mine = 1; end; p GvlTracing.constants.sort'

    assert_equal "[:Error, :Mine, :Report, :VERSION]\n", IO.popen([RbConfig.ruby, "-I#{ROOT}/lib", "-e", code], &:read)
  end

  def test_only_the_listed_constants_and_methods_are_public_whatever_is_loaded
    run = scenario(SURVEY + <<~RUBY, flags: ["-I", stand_ins, "-I", File.dirname($LOAD_PATH.resolve_feature_path("minitest").last)])
      note core: surface("GvlTracing")
      %w[gvl-timeline gvl_tracing/cli gvl_tracing/minitest gvl_tracing/rack gvl_tracing/railtie gvl_tracing/rspec
        gvl_tracing/sidekiq gvl_tracing/sleep_tracking].each { require _1 }
      note entry_points: surface("GvlTracing")
      (Dir.glob("#{Scenario::LIB}/gvl_tracing/**/*.rb").sort_by { _1.count("/") }.grep_v(/preload/)).each { require _1 }
      note everything: surface("GvlTracing"), assertions: Minitest::Test.public_instance_methods.grep(/gvl/)
    RUBY

    assert_equal MODULES.reject { |name, _| name.match?(/Rack|Railtie|Sidekiq/) }, run[:core]
    assert_equal MODULES, run[:entry_points]
    assert_equal MODULES, run[:everything]
    assert_equal [:assert_no_gvl_stall], run[:assertions]
  end

  def test_what_the_api_hands_out_has_only_the_listed_methods
    run = scenario(<<~RUBY, env: socket_env)
      objects = {
        flight_recorder: GvlTracing.flight_recorder("dumps"), listen: GvlTracing.listen, monitor: GvlTracing.monitor,
        on_span: GvlTracing.on_span {}, measure: GvlTracing.measure {}, span: GvlTracing.span("work", &:itself)
      }
      GvlTracing.flight_recorder("dumps") { objects[:dump] = _1 }.tap(&:dump).stop
      note methods: objects.transform_values { (_1.methods - Object.instance_methods).sort }
      note stopped: objects.values.select { _1.respond_to?(:stop) }.map(&:stop), constants: GvlTracing.constants.sort
    RUBY

    assert_equal OBJECTS, run[:methods]
    assert_equal [[nil] * 4, %i[Error Report VERSION]], [run[:stopped], run[:constants]]
  end

  def test_each_command_has_only_the_listed_flags_and_an_example
    assert_equal FLAGS.keys, gvl_tracing("--help").out.scan(/^  (\w+) /).flatten
    FLAGS.each do |command, flags|
      help = gvl_tracing(command, "--help").out

      assert_equal flags + %w[-h --help], help.scan(/^ +(?:(-\w), )?(--[\w-]+)/).flatten.compact
      assert_match(/^Example: gvl-tracing #{command}\b/, help)
    end
  end

  def test_the_manual_names_every_environment_variable
    assert_empty variables_in("lib/**/*.rb") - variables_in("docs/*.md")
  end

  private

  def variables_in(pattern) = Dir.glob(pattern, base: ROOT).flat_map { |file| File.binread(File.join(ROOT, file)).scan(/GVL_TRACING(?:_[A-Z]+)*/) }.uniq

  def stand_ins
    FRAMEWORKS.each do |feature, code|
      FileUtils.mkdir_p(File.join(scratch, File.dirname(feature)))
      File.write(File.join(scratch, "#{feature}.rb"), code)
    end
    scratch
  end
end
