# frozen_string_literal: true

require_relative "test_helper"

# What needs no prometheus-client. heavy/metrics_test.rb and heavy/prometheus_test.rb have the rest.
class MetricsTotalsTest < GvlTest
  SETUP = <<~RUBY
    Metrics = GvlTracing.module_eval("Metrics")
    CAUSED = Metrics::Counter::ALL.find { |counter| counter.labels == %i[span kind] }
    def add(totals, amounts, now = 0) = Metrics::Totals.parse(totals.add({CAUSED.name => amounts}, now).dump)
  RUBY

  def test_series_are_bounded_and_never_shrink_and_their_sum_is_exact
    run = scenario(SETUP + <<~'RUBY', env: {"CASE" => Minitest.seed.to_s})
      random, totals, added = Random.new(Integer(ENV["CASE"])), Metrics::Totals.new, Hash.new(0)
      history = Array.new(30) do
        amounts = Array.new(60) { [["é\"\n#{random.rand(2000)}", %w[ruby gc].sample(random:)], 10**random.rand(11)] }.to_h
        amounts.each { |(_, kind), amount| added[kind] += amount }
        (totals = add(totals, amounts)).of(CAUSED)
      end
      note history:, added: added.to_h { [_1, _2] }
    RUBY

    assert_includes 500..502, run[:history].last.size
    run[:history].each_cons(2) { |before, after| assert(before.all? { |series, amount| after.fetch(series) >= amount }) }
    assert_equal run[:added], run[:history].last.group_by { |(_, kind), _| kind }.transform_values { |rows| rows.sum(&:last) }
  end

  def test_a_late_culprit_keeps_its_name_and_idle_series_make_room
    run = scenario(SETUP + <<~RUBY)
      totals = add(Metrics::Totals.new, Array.new(400) { [[_1.to_s, "ruby"], 1] }.to_h)
      totals = add(totals, {%w[0 ruby] => 1, %w[slight ruby] => 5, %w[culprit ruby] => 10**9}, 3600)
      note full: totals.of(CAUSED).to_a.last(2), later: add(totals, {%w[new ruby] => 1}, 88_000).of(CAUSED).keys.map(&:first)
      note damaged: ["", "[]", '{"parts":[],"counters":{"a":{"b":[1.5,2]}}}', "\\xFF"].map { Metrics::Totals.parse(_1) }
    RUBY

    assert_equal [[%w[culprit ruby], 10**9], [%w[(other) ruby], 5]], run[:full]
    assert_equal %w[0 culprit (other) new], run[:later]
    assert_equal [nil] * 4, run[:damaged]
  end

  def test_wrong_options_and_a_missing_gem_are_named
    run = scenario(<<~RUBY, flags: ["--disable-gems"], env: {"GVL_TRACING_SOCKET_DIR" => "sockets"})
      def error_of(**options)
        GvlTracing.metrics(**options)
      rescue ArgumentError, LoadError => error
        error.message
      end
      registry = Class.new { def register(_) = nil }.new
      wrong = [{}, {port: "9394"}, {port: 0}, {port: 9394, bind: "all"}, {registry: 1}, {registry:}, {port: 9394, interval: 0}]
      note errors: wrong.map { error_of(**_1) }, missing: error_of(port: 9394), made: Dir.exist?("sockets")
    RUBY

    expected = ["metrics need a port", "port must be an Integer", "port must be an Integer", "bind must be an IP address",
      "registry must be a Prometheus", "metrics without a port need `dir:`", "interval must be from"]
    expected.zip(run[:errors]) { |start, message| assert_operator message, :start_with?, start }
    assert_includes run[:missing], 'add `gem "prometheus-client"` to the Gemfile'
    refute run[:made]
  end

  def test_the_manual_lists_every_metric_and_alert
    run = scenario(SETUP + "note names: Metrics::Counter::ALL.map(&:name)")
    manual, rules = %w[docs/metrics.md examples/prometheus/alerts.yml].map { |name| File.read("#{ROOT}/#{name}", encoding: "UTF-8") }

    assert_equal run[:names], manual.scan(/^\| `(gvl_tracing_\w+)`/).flatten
    assert_equal rules.scan(/alert: (\w+)/), manual.scan(/^\| `(Ruby\w+)`/)
    assert_empty rules.scan(/gvl_tracing_\w+/) - run[:names]
  end
end
