# frozen_string_literal: true

require_relative "test_helper"

class BadInputTest < GvlTest
  WRONG_OPTIONS = [
    {os_threads_view_enabled: nil}, {os_threads_view_enabled: "yes"}, {gc: 1}, {stacks: :all}, {backend: :magic},
    {fork: true}, {buffer_size: 0}, {buffer_size: "1MB"}, {buffer_size: 2**70}, {max_events: 0}, {max_events: -1},
    {max_events: 1.5}, {max_events: 2**70}, {colour: :red}
  ].freeze

  def test_a_wrong_option_is_named_and_nothing_is_emptied
    run = scenario(<<~RUBY)
      File.write("kept.json", "precious")
      note errors: #{WRONG_OPTIONS}.map { |options| GvlTracing.start("kept.json", **options) { :ran } rescue $! }
      GvlTracing.start("out.json") {}
    RUBY
    WRONG_OPTIONS.zip(run[:errors]) do |options, error|
      assert_instance_of ArgumentError, error
      assert_includes error.message, options.keys.first.to_s
    end
    assert_equal "precious", File.read(run.path("kept.json"))
    assert_equal ["Main Thread"], run.trace.names
  end

  def test_a_path_that_cannot_be_written_raises_with_its_cause
    cases = {
      %("missing/out.json") => [Errno::ENOENT, "missing/out.json"], %(".") => [Errno::EISDIR, "directory"],
      %("scenario.rb/out.json") => [Errno::ENOTDIR, "scenario.rb/out.json"], %("") => [Errno::ENOENT, "No such file"],
      %("x" * 5000) => [Errno::ENAMETOOLONG, "too long"], %("a\\0b") => [ArgumentError, "null byte"],
      "nil" => [TypeError, "a String or a Pathname, not nil"], "1" => [TypeError, "not 1"],
      %("out.json".encode("UTF-16LE")) => [Encoding::CompatibilityError, "UTF-16LE"]
    }
    run = scenario(<<~RUBY)
      note errors: [#{cases.keys.join(", ")}].map { |path| GvlTracing.start(path) { :ran } rescue $! }
      note running: GvlTracing.running?, recovered: GvlTracing.start("out.json") { true }
    RUBY
    cases.values.zip(run[:errors]) do |(kind, cause), error|
      assert_instance_of kind, error
      assert_includes error.message, cause
    end
    assert_equal [false, true], [run[:running], run[:recovered]]
  end

  def test_paths_in_any_script_work_in_any_locale
    names = ["трасса.json", "追跡 🧵.json", "تتبع.json.gz", %(a "b" $c %d.json)]
    %w[C C.UTF-8].each do |locale|
      run = scenario(<<~RUBY, env: {"LC_ALL" => locale})
        Dir.mkdir("größe")
        Dir.chdir("größe")
        [#{names.map(&:dump).join(", ")}].each { |name| GvlTracing.start(name) {} }
      RUBY
      names.each { |name| assert_equal ["Main Thread"], run.trace("größe/#{name}").names }
    end
  end

  def test_a_pathname_is_a_path
    run = scenario(%(require "pathname"; GvlTracing.start(Pathname("out.json.gz")) {}))
    assert_equal ["Main Thread"], run.trace("out.json.gz").names
  end

  def test_percent_p_is_the_pid_in_the_given_path_only
    run = scenario(%(Dir.mkdir("100%pure"); Dir.chdir("100%pure"); GvlTracing.start("out-%p.json") {}))
    assert_equal [run.pid], run.trace("100%pure/out-#{run.pid}.json").threads.map(&:pid)
  end

  def test_a_longer_file_is_replaced_whole
    run = scenario(%(File.write("out.json", "x" * 100_000); GvlTracing.start("out.json") {}))
    assert_equal ["Main Thread"], run.trace.names
  end
end
