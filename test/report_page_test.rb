# frozen_string_literal: true

require_relative "test_helper"
require_relative "support/command_line"

# `report --html` as a command. test/heavy/page_in_chromium_test.rb has the page in a browser.
class ReportPageTest < GvlTest
  include CommandLine

  def test_wrong_usage_is_refused_and_a_failure_keeps_the_last_page
    trace = scripted { hold(100) }
    File.write(File.join(scratch, "page.html"), "old")

    assert_refuses("name the page with -o", "report", trace, "--html", status: 2)
    assert_refuses("--source needs --html", "report", trace, "--source", status: 2)
    assert_refuses("--html cannot go with", "report", trace, "--html", "-o", "page.html", "--json", status: 2)
    assert_refuses("is an input", "report", trace, "--html", "-o", trace)
    assert_refuses("no span's name matches", "report", trace, "--html", "-o", "page.html", "--span", "x")
    assert_equal "old", File.read(File.join(scratch, "page.html"))
  end

  def test_source_is_there_only_if_asked_for_and_only_from_code_inside_the_folder
    FileUtils.mkdir(app = File.join(scratch, "app"))
    {"app/hog.rb" => (1..20).map { "hog_#{_1}_<b>\n" }.join, "app/master.key" => "SECRET", "other.rb" => "SECRET"}
      .each { |name, text| File.write(File.join(scratch, name), text) }
    File.symlink("../other.rb", File.join(app, "link.rb"))
    File.mkfifo(File.join(app, "pipe.rb"))
    refused = ["/app/master.key", "/app/../other.rb", "/app/link.rb", "/app/pipe.rb", "/app/\0.rb", "#{scratch}/other.rb"]
    trace = scripted do
      hold(200, stack: [["hog", "/app/hog.rb", 10]])
      refused.each { |path| hold(100, stack: [["read", path, 1]]) }
    end
    with, without = [["--source"], []].map do |flags|
      IO.popen([*COMMAND, "report", trace, "--html", "-o", "-", *flags], "r:UTF-8", chdir: app, &:read)
    end

    assert_equal (6..14).map(&:to_s), with.scan(/hog_(\d+)_&lt;b&gt;/).flatten
    assert_includes with, '<mark data-line="10">hog_10_'
    assert_equal refused.size, with.scan("Not found among").size
    refute_includes with, "SECRET"
    assert_includes without, "hog.rb:10"
    refute_match(/hog_\d/, without)
  end
end
