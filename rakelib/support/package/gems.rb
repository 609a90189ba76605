# frozen_string_literal: true

require "rubygems/package"
require "tmpdir"
require_relative "../build"
require_relative "extension"
require_relative "target_ruby"

# Makes the gems of a release. The precompiled ones have rake-compiler's names and layout.
module Package
  # RubyGems's name for each platform, and zig's, which ends with the oldest glibc that the gem must load on.
  PLATFORMS = {
    "x86_64-linux-gnu" => "x86_64-linux-gnu.2.17",
    "x86_64-linux-musl" => "x86_64-linux-musl",
    "aarch64-linux-gnu" => "aarch64-linux-gnu.2.17",
    "aarch64-linux-musl" => "aarch64-linux-musl"
  }.freeze
  RUBIES = %w[3.2 3.3 3.4 4.0].map { |series| TargetRuby.new(series) }.freeze

  class << self
    def source_gem = write(gemspec)

    def precompiled_gem(platform)
      spec = gemspec
      spec.platform = platform
      spec.extensions = []
      spec.requirements = ["zlib"]
      spec.files = spec.files.grep_v(%r{\Aext/})
      spec.required_rubygems_version = ">= 3.3.22" # Older ones cannot tell glibc from musl.
      spec.required_ruby_version = [">= #{RUBIES.first.series}", "< #{RUBIES.last.series.succ}.dev"]

      extensions = RUBIES.to_h { |ruby| ["lib/gvl_tracing/#{ruby.series}/native.so", Extension.new(PLATFORMS.fetch(platform), ruby).build] }
      write(spec, {**extensions, "LICENSE-jansson" => Jansson.license_file})
    end

    private

    def gemspec = Gem::Specification.load("#{Build::ROOT}/gvl-timeline.gemspec").dup

    # `added` maps a path in the gem to the file that goes there. Returns the gem's path.
    def write(spec, added = {})
      files = spec.files.to_h { |path| [path, "#{Build::ROOT}/#{path}"] }.merge(added)
      spec.files = files.keys
      gem = "pkg/#{spec.file_name}"
      FileUtils.mkdir_p("pkg")
      Dir.mktmpdir("gvl-package") do |stage|
        files.each { |path, source| FileUtils.install(source, "#{stage}/#{path}", mode: File.executable?(source) ? 0o755 : 0o644) }
        Dir.chdir(stage) { Gem::Package.build(spec, false, false, "#{Build::ROOT}/#{gem}") }
      end
      gem
    end
  end
end
