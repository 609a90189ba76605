# frozen_string_literal: true

require "json"
require "minitest/autorun"
require "tmpdir"
require "zlib"
require "gvl-tracing"

# Tests the precompiled gem that this Ruby has installed, on any platform: `ruby test/package/installed_test.rb`.
# It needs libdw and binutils. test/heavy/package_test.rb and the release workflow run it.
class InstalledTest < Minitest::Test
  def setup = @dir = Dir.mktmpdir("gvl-installed")

  def teardown = FileUtils.remove_entry(@dir)

  def test_it_loads_the_library_for_this_ruby_and_no_jansson
    spec = Gem.loaded_specs.fetch("gvl-timeline")

    refute_equal "ruby", spec.platform.to_s
    assert_includes $LOADED_FEATURES, "#{spec.full_gem_path}/lib/gvl_tracing/#{RUBY_VERSION[/\A\d+\.\d+/]}/native.so"
    refute_includes File.read("/proc/self/maps"), "libjansson"
  end

  %i[hook jmp].each do |backend|
    define_method(:"test_the_#{backend}_backend_records_threads_and_spans") do
      path = trace("out.json", backend:) do
        Thread.new { GvlTracing.span("caf\u00e9".encode("ISO-8859-1")) { sleep(0.01).then { GC.start } } }.join
      end
      rows = JSON.load_file(path)

      assert_empty %W[started wants_gvl running sleeping gc died caf\u00e9] - rows.map { |row| row["name"] }
      assert_includes File.binread(path), %("backend":"#{backend}")
    end
  end

  def test_the_jmp_backend_changes_the_code
    at_rest = own_code
    trace("out.json", backend: :jmp) { refute at_rest == own_code, "nothing was patched" }
    assert at_rest == own_code, "something stayed patched"
  end

  def test_it_writes_and_reads_a_compressed_trace
    path = trace("out.json.gz") { GvlTracing.span("packed") { sleep 0.01 } }

    assert_includes Zlib.gunzip(File.binread(path)), %("name":"packed")
    assert_includes JSON.generate(GvlTracing::Report.load(path).to_h), "packed"
  end

  # Ruby 3.2 shows a call only above 200 ms.
  def test_it_blames_a_long_call_and_has_its_native_stack
    text = "\u00e9" * 60_000_000
    waiter = Thread.new { loop { sleep 0.001 } }
    path = trace("out.json", native: true) { 3.times { sleep(0.01).then { text.count("\u00e0-\u00fc") } } }
    call = GvlTracing::Report.load(path, native: true).to_h[:native].find { |found| found[:method] == "String#count" }

    refute_nil call
    assert call[:stack_complete] || call[:stack].size > 1, "it was not unwound: #{call}"
  ensure
    waiter&.kill&.join
  end

  private

  def trace(name, **options, &) = File.join(@dir, name).tap { |path| GvlTracing.start(path, **options, &) }

  def own_code
    from, to = File.read("/proc/self/maps")[%r{^(\S+) r-xp .*/gvl_tracing/.*/native\.so$}, 1].split("-").map(&:hex)
    File.binread("/proc/self/mem", to - from, from)
  end
end
