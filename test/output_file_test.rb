# frozen_string_literal: true

require_relative "test_helper"
require "gvl_tracing"
require "gvl_tracing/traces/output_file"

class OutputFileTest < GvlTest
  OutputFile = GvlTracing.const_get(:OutputFile)

  def path = File.join(scratch, "out")

  def test_the_file_appears_only_once_it_is_whole
    result = OutputFile.write(path) do |io|
      io.write("\xFF\n")
      io.flush
      refute_path_exists path
      :value
    end
    assert_equal [:value, "\xFF\n".b, ["out"]], [result, File.binread(path), Dir.children(scratch)]
  end

  def test_an_interruption_leaves_the_old_file_and_nothing_else
    File.write(path, "old")
    assert_raises(Interrupt) { OutputFile.write(path) { |io| io.write("new") && raise(Interrupt) } }
    assert_equal ["old", ["out"]], [File.read(path), Dir.children(scratch)]
  end

  def test_an_input_is_refused_under_any_of_its_names
    File.write(path, "input")
    File.symlink(path, "#{path}.soft")
    File.link(path, "#{path}.hard")
    [path, "#{path}.soft", "#{path}.hard"].each do |name|
      error = assert_raises(GvlTracing::Error) { OutputFile.write(name, inputs: [path]) { flunk } }
      assert_match(/out is an input/, error.message)
    end
  end

  def test_a_link_and_the_permissions_survive
    File.write(path, "old", perm: 0o600)
    File.symlink(path, "#{path}.link")
    OutputFile.write("#{path}.link") { |io| io.write("new") }
    assert_equal ["new", 0o600, true], [File.read(path), File.stat(path).mode & 0o777, File.symlink?("#{path}.link")]
  end

  def test_a_pipe_is_written_in_place
    File.mkfifo(path)
    reading = Thread.new { File.read(path) }
    OutputFile.write(path) { |io| io.write("piped") }
    assert_equal ["piped", true], [reading.value, File.pipe?(path)]
  end

  def test_a_dash_is_standard_output
    assert_output("printed") { OutputFile.write("-") { |io| io.write("printed") } }
  end

  def test_errors_name_the_path_that_was_given
    error = assert_raises(Errno::ENOENT) { OutputFile.write("#{path}/missing/file") { flunk } }
    assert_equal "No such file or directory - #{path}/missing/file", error.message
  end
end
