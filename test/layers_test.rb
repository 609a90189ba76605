# frozen_string_literal: true

require_relative "test_helper"
require "tsort"

# Dependencies point one way. docs/architecture.md describes the layers.
class LayersTest < GvlTest
  EXT = "#{ROOT}/ext/gvl_tracing".freeze
  LIB = "#{ROOT}/lib/gvl_tracing".freeze

  # What each folder may use, besides itself and what those may use.
  C_LAYERS = {
    "util" => [], "model" => %w[util], "probes" => %w[util], "record" => %w[model], "analysis" => %w[model],
    "prediction" => %w[model],
    "formats/chrome" => %w[model], "formats/chrome/read" => %w[formats/chrome], "formats/chrome/write" => %w[formats/chrome],
    "sinks/flight" => %w[model], "sinks" => %w[sinks/flight record analysis], "offline" => %w[analysis prediction formats/chrome/read],
    "native" => %w[model], "cruby" => %w[record probes native], "cruby/hooks" => %w[cruby],
    "binding" => %w[cruby/hooks sinks offline formats/chrome/write]
  }.freeze
  RUBY_LAYERS = {
    "support" => [], "runtime" => %w[support], "prediction" => %w[support], "binaries" => %w[support], "report" => %w[prediction binaries],
    "output" => %w[report], "traces" => %w[runtime report],
    "recordings" => %w[traces output], "remote" => %w[recordings], "integrations" => %w[remote], "cli" => %w[remote]
  }.freeze
  USE_NATIVE = %w[support runtime traces recordings remote].freeze

  def test_c_folders_include_only_the_layers_below
    assert_empty violations(includes, C_LAYERS) { |name| File.dirname(name) }
  end

  def test_no_modules_of_cruby_include_one_another_in_a_circle
    groups = TSort.strongly_connected_components(includes.method(:each_key), ->(name, &each) { includes.fetch(name).each(&each) })

    assert_empty groups.reject(&:one?).flatten.grep(%r{\Acruby/})
  end

  def test_ruby_folders_require_and_name_only_the_layers_below
    assert_empty violations(ruby_uses, RUBY_LAYERS) { |name| name[%r{\A[^/]+}] }
  end

  def test_only_the_lower_layers_call_the_binding
    callers = ruby_sources.select { |_, code| code.match?(/\bNative\b/) }.keys

    assert_equal USE_NATIVE.sort, callers.map { |name| name[%r{\A[^/]+}] }.uniq.sort
  end

  def test_no_folder_has_more_than_twenty_modules
    files = Dir["{#{EXT},#{LIB}}/**/*.{c,h,rb}"].map { |file| file.sub(/\.\w+\z/, "") }.uniq

    assert_empty files.map { |file| File.dirname(file) }.tally.select { |_, count| count > 20 }
  end

  def test_signatures_and_c_tests_mirror_the_source
    assert_empty Dir.glob("**/*.rbs", base: "#{ROOT}/sig/gvl_tracing").reject { |file| File.exist?("#{LIB}/#{file.chop}") }
    assert_empty Dir.glob("**/*_test.c", base: "#{ROOT}/test/c").map { |file| File.dirname(file) }.uniq - C_LAYERS.keys
  end

  private

  def violations(uses, layers, &layer_of)
    assert_operator uses.values.sum(&:size), :>, 100
    uses.flat_map do |user, used|
      allowed = reachable(layers, layer_of.call(user))
      used.reject { |name| allowed.include?(layer_of.call(name)) }.map { |name| "#{user} uses #{name}" }
    end
  end

  def reachable(layers, layer) = [layer, *layers.fetch(layer).flat_map { |lower| reachable(layers, lower) }]

  def sources(root, pattern) = Dir.glob(pattern, base: root).to_h { |name| [name, File.read("#{root}/#{name}", encoding: "UTF-8")] }

  # A module is a .c file and its header.
  def includes
    @includes ||= sources(EXT, "*/**/*.{c,h}").group_by { |name, _| name[0..-3] }
      .transform_values { |files| files.flat_map { |_, code| code.scan(/^#include "(.*)\.h"/).flatten } }
  end

  # The files directly in lib/gvl_tracing are entry points, which may use any layer.
  def ruby_sources = @ruby_sources ||= sources(LIB, "*/**/*.rb").transform_values { |code| code.gsub(/^\s*#.*/, "") }

  # Autoloaded files are never required, so a file also uses those that define the constants which it names.
  def ruby_uses
    homes = ruby_sources.flat_map { |name, code| code.scan(/^  (?:class|module) (\w+)/).map { |(constant)| [constant, name] } }.to_h
    homes = homes.except("Rack", "Railtie", "Sidekiq") # The entry points define these.
    homes["Report"] = homes["ReportFactory"] = "output/report_text.rb" # lib/gvl_tracing/report.rb renders itself.
    ruby_sources.to_h do |name, code|
      required = code.scan(/require_relative "([\w.\/]+)"/).map { |(path)| File.expand_path("../#{path}", "/#{name}")[1..] }
      own = code.scan(/^\s*(?:class|module) (\w+)/).flatten
      named = (code.gsub(/"[^"#\n]*"/, "").scan(/(?<![:\w])[A-Z]\w+/) - own).filter_map { |constant| homes[constant] }
      named += code.scan(/\bTerminal::(\w+)/).map { |(part)| (part == "Palette" || part == part.upcase) ? "support/terminal.rb" : "output/terminal" }
      [name, (required.grep(%r{/}) + named).uniq]
    end
  end
end
