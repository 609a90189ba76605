# frozen_string_literal: true

require_relative "../test_helper"
require_relative "../support/command_line"
require_relative "../support/perfetto"
require_relative "../support/workers"

class MergeInPerfettoTest < GvlTest
  include CommandLine
  include Workers

  # A slice that never ends, as in the gvl-tracing gem's files, lasts to the end of its own file.
  SUMS = <<~SQL
    select thread.name as thread, iif(slice.name = 'started_tracing', 'running', slice.name) as state,
           sum(iif(dur = -1, (select end_ts from trace_bounds) - ts, dur)) as total
    from slice join thread_track on track_id = thread_track.id join thread using (utid) join process using (upid)
    where pid != 0 and slice.name != 'died' and thread.name not like 'Thread %'
    group by utid, state having total > 0
  SQL

  def test_workers_another_host_and_the_gvl_tracing_gem_keep_their_names_and_sums
    parts = traces_of_workers
    parts << File.join(scratch, "elsewhere.json")
    File.write(parts.last, File.read(parts.first).gsub(/"(host|boot_id)":"/, '\0other-').gsub(/(hog|victim) of/, 'remote \1 of'))
    parts << File.join(scratch, "old.json")
    # Perfetto would give tid 0's name to the OS threads view, and cuts decimals off where the reader rounds.
    File.write(parts.last, File.readlines("#{ROOT}/test/fixtures/gvl_tracing_gem.json").grep_v(/"pid": 0/).join.gsub("1.999999", "2"))
    gvl_tracing("merge", *parts, "-o", "all.json.gz")

    merged = File.join(scratch, "all.json.gz")
    check = Perfetto.check(merged)
    assert_equal [[], 5, 0, 0], [check.errors, check.processes, check.unfinished_slices, check.overlapping_slices]
    expected = parts.flat_map { |part| sums(part) }.sort
    assert_includes expected.map(&:first), "victim of b"
    assert_equal expected, sums(merged).sort
  end

  private

  def sums(path) = Perfetto.sql(path, SUMS).map(&:values)
end
