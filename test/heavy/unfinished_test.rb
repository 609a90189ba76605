# frozen_string_literal: true

require "test_helper"
require "support/perfetto"

# Files that were cut short, in the real Perfetto.
class UnfinishedTest < GvlTest
  NAPS = "select count(*) as naps from slice s join thread_track t on s.track_id = t.id join thread using (utid) " \
    "where s.name = 'sleeping' and thread.name = 'worker'"

  def test_a_killed_programs_file_opens_with_its_thread_names
    run = scenario(<<~RUBY, success: false)
      GvlTracing.start("out.json")
      named_thread("worker") { naps 3 }.join
      Queue.new.pop(timeout: 0.02) until File.read("out.json").include?('"died"')
      Process.kill(:KILL, $$)
    RUBY

    assert_equal [{"naps" => 3}], Perfetto.sql(run.path("out.json"), NAPS)
  end

  def test_a_file_that_a_full_disk_cut_inside_a_row_opens
    run = scenario(<<~RUBY)
      Process.setrlimit(:FSIZE, 8000)
      GvlTracing.start("out.json")
      named_thread("worker") { naps 3 }.join
      1000.times { File.stat(".") }
    RUBY

    assert_equal [{"naps" => 3}], Perfetto.sql(run.path("out.json"), NAPS)
  end
end
