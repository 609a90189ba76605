# frozen_string_literal: true

require "fileutils"
require "minitest/autorun"
require "open3"
require "rubygems/package"
require "tmpdir"

# Builds the precompiled gem for this machine's processor and glibc, and uses it where there is no compiler.
class PackageTest < Minitest::Test
  ROOT = File.expand_path("../..", __dir__)
  PLATFORM = "#{RbConfig::CONFIG["host_cpu"]}-linux-gnu"
  RUBIES = %w[3.2 3.3 3.4 4.0].freeze
  AS_ROOT = Process.euid.zero? ? [] : %w[sudo -n]

  # The source gem, and the precompiled one.
  def self.gems
    @gems ||= begin
      output, status = Open3.capture2e("#{ROOT}/bin/package", "source", PLATFORM)
      status.success? ? output.scan(/^Wrote (.+)/).map { |(path)| "#{ROOT}/#{path}" } : raise(output)
    end
  end

  def setup
    @dir = File.realpath(Dir.mktmpdir("gvl-package"))
    @source_gem, @gem = self.class.gems
  end

  def teardown = @dir && FileUtils.remove_entry(@dir)

  RUBIES.each do |series|
    define_method(:"test_it_installs_and_traces_on_ruby_#{series}") do
      use_ruby(series)
      ruby! "-S", "gem", "install", "--local", "--no-document", @gem
      assert_match(/^[1-9]\d* runs, .* 0 failures, 0 errors, 0 skips$/, ruby!("#{ROOT}/test/package/installed_test.rb"))

      ruby! "gems/bin/gvl-tracing", "run", "-o", "out.json", "--", "ruby", "-e", "sleep 0.01"
      assert_includes File.read("#{@dir}/out.json"), %("name":"sleeping")
    end

    define_method(:"test_bundler_prefers_it_to_the_source_gem_on_ruby_#{series}") do
      use_ruby(series)
      FileUtils.cp([@source_gem, @gem], FileUtils.mkdir_p("#{@dir}/vendor/cache").first)
      File.write("#{@dir}/Gemfile", %(source Gem.default_sources.first\ngem "gvl-timeline"\n))
      ruby! "-S", "bundle", "install", "--local"

      loaded = ruby!("-rbundler/setup", "-e", "Bundler.require; puts $LOADED_FEATURES")
      assert_includes loaded, "-#{PLATFORM}/lib/gvl_tracing/#{series}/native.so"
    end

    define_method(:"test_the_library_for_#{series}_needs_only_zlib_and_an_old_glibc") do
      elf = run!("readelf", "--wide", "--dynamic", "--version-info", library(series))

      assert_empty elf.scan(/\(NEEDED\).*\[(.+?)\.so/).flatten.grep_v(/\Ald-linux/) - %w[libc libdl libm libpthread librt libz]
      assert_operator elf.scan(/GLIBC_([\d.]+)/).map { |(version)| Gem::Version.new(version) }.max, :<=, Gem::Version.new("2.17")
      refute_match(/RPATH|RUNPATH/, elf)
      assert_equal ["Init_native"], run!("nm", "--dynamic", "--defined-only", "--format=just-symbols", library(series)).split
      [ROOT, Dir.home].each { |folder| refute File.binread(library(series)).include?("#{folder}/"), "it names #{folder}" }
    end
  end

  # Then the kernel raises the semaphore while the library is being mapped, which depends on how it was linked.
  def test_bpftrace_sees_its_probes_if_attached_before_it_is_loaded
    use_ruby("3.4")
    program = %(usdt:#{library("3.4")}:gvl_tracing:span_begin { @[str(arg2)] = count(); exit(); } interval:ms:100 { print("ready"); })
    IO.popen([*AS_ROOT, "timeout", "120", "bpftrace", "-B", "line", "-e", program], err: %i[child out]) do |tracer|
      assert_includes tracer.gets("ready\n"), "ready\n"
      ruby! "-I#{unpacked}/lib", "-rgvl-tracing", "-e", "GvlTracing.enable_probes; GvlTracing.span(:job) {}"
      assert_includes tracer.read.gsub("ready\n", ""), "@[job]: 1"
    end
  end

  def test_it_has_the_source_gems_files_with_libraries_and_a_licence_in_place_of_the_c
    source, precompiled = [@source_gem, @gem].map { |path| Gem::Package.new(path).spec }

    assert_equal ["LICENSE-jansson", *RUBIES.map { "lib/gvl_tracing/#{_1}/native.so" }], precompiled.files - source.files
    assert_equal source.files.grep(%r{\Aext/}), source.files - precompiled.files
    assert_match(/Copyright .* Petri Lehtinen.*Permission is hereby granted/m, File.read("#{unpacked}/LICENSE-jansson"))
    assert_equal [["ext/gvl_tracing/extconf.rb"], []], [source, precompiled].map(&:extensions)
  end

  def test_it_admits_the_rubies_that_it_has_a_library_for_and_so_does_the_source_gem
    [@source_gem, @gem].each do |path|
      requirement = Gem::Package.new(path).spec.required_ruby_version
      assert_equal RUBIES, ["3.1", *RUBIES, "4.1.0.preview1", "4.1"].select { requirement.satisfied_by?(Gem::Version.new(_1)) }
    end
  end

  def test_an_unknown_platform_is_refused_with_the_known_ones
    output, status = Open3.capture2e("#{ROOT}/bin/package", "x86_64-darwin")

    refute_predicate status, :success?
    assert_match(/no gem for x86_64-darwin.*source, x86_64-linux-gnu, x86_64-linux-musl/, output)
  end

  private

  def unpacked = @unpacked ||= "#{@dir}/unpacked".tap { |folder| Gem::Package.new(@gem).extract_files(folder) }

  def library(series) = "#{unpacked}/lib/gvl_tracing/#{series}/native.so"

  def ruby_of(series) = run!("#{ROOT}/bin/with-ruby", series, "ruby", "-e", "puts RbConfig.ruby").lines.last.chomp

  # PATH gets that Ruby and the tools that name native frames, and nothing else.
  def use_ruby(series)
    @ruby = ruby_of(series)
    tools = %w[ruby gem bundle].map { "#{File.dirname(@ruby)}/#{_1}" } + %w[/usr/bin/nm /usr/bin/addr2line]
    FileUtils.ln_s(tools, FileUtils.mkdir("#{@dir}/bin").first)
  end

  def ruby!(*arguments)
    run!({"PATH" => "#{@dir}/bin", "HOME" => @dir, "GEM_HOME" => "#{@dir}/gems", "LANG" => "C.UTF-8"}, @ruby, *arguments, unsetenv_others: true)
  end

  def run!(*command, **options)
    output, status = Open3.capture2e(*command, chdir: @dir, **options)
    assert status.success?, "#{command.grep(String).join(" ")} failed:\n#{output}"
    output
  end
end
