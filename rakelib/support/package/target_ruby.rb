# frozen_string_literal: true

require "bundler"
require_relative "../build"

module Package
  # A Ruby series to build for, as conda-forge has it for this machine.
  #
  # Its headers serve every platform, though Ruby's `configure` wrote ruby/config.h for this one. docs/releasing.md
  # tells why that is sound, and how a release checks it.
  class TargetRuby
    attr_reader :series

    def initialize(series)
      @series = series
    end

    def include_flags
      @include_flags ||= ruby("-e", 'puts RbConfig::CONFIG.values_at("rubyarchhdrdir", "rubyhdrdir")')
        .lines(chomp: true).last(2).flat_map { |dir| ["-isystem", dir] }
    end

    # The options and features that extconf.rb gives a source build, without this Ruby's own flags or this machine's folders.
    def extconf_flags
      @extconf_flags ||= begin
        dir = FileUtils.mkdir_p("tmp/package/extconf/#{series}").first
        ruby(Build::EXTCONF, *Build.extconf_options, "--with-cflags=", "--with-cppflags=", chdir: dir)
        File.read("#{dir}/Makefile").scan(/^C(?:PP)?FLAGS *=(.*)/).join(" ").shellsplit.grep(/\A-(?!I|flto)/)
      end
    end

    private

    def ruby(...)
      Bundler.with_unbundled_env { Build.quietly("#{Build::ROOT}/bin/with-ruby", series, "ruby", ...) }
    end
  end
end
