# frozen_string_literal: true

require "zlib"
require_relative "../test_helper"
require_relative "../support/command_line"

class ViewInPerfettoTest < GvlTest
  include CommandLine

  def test_the_real_ui_loads_the_trace_and_the_command_ends
    path = File.join(scratch, "my trace.json.gz")
    File.binwrite(path, Zlib.gzip(File.read("#{ROOT}/test/fixtures/format_1.json")))
    view = [*COMMAND, "view", path, "--port", "0", "--no-browser"]
    output, errors, status = Open3.capture3("node", "#{ROOT}/test/perfetto/visit.js", *view)
    assert_predicate status, :success?, errors

    seen = JSON.parse(output)
    assert_equal 0, seen["status"]
    assert_includes seen["title"], "my_trace.json.gz"
    assert_empty ["Main Thread", "Thread 101", "Thread 102 in a Ractor"] - seen["threads"]
  end
end
