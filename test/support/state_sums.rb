# frozen_string_literal: true

require_relative "perfetto"

# Milliseconds by [pid, tid, state], as Perfetto and the report give them.
module StateSums
  # The manual's own query, so that it is tested too.
  QUERY = File.read(File.expand_path("../../docs/trace-format.md", __dir__), encoding: "UTF-8")[/^```sql\n(.*?)^```/m, 1]

  def sums_in_perfetto(path)
    Perfetto.sql(path, QUERY).to_h { |row| [row.values_at("pid", "tid", "state"), row["total_ms"]] }
  end

  def sums_in_report(report)
    report[:threads].flat_map do |thread|
      thread[:states].map { |state, figures| [[thread[:pid], thread[:tid], state.to_s], figures[:total_ms]] }
    end.to_h
  end

  # Within 0.1%, or the microsecond to which the report rounds.
  def assert_close_sums(expected, actual)
    assert_operator expected.values.sum, :>, 0
    (expected.keys | actual.keys).each do |key|
      sum = expected.fetch(key, 0)
      assert_in_delta sum, actual.fetch(key, 0), [sum / 1000.0, 0.001].max, key.inspect
    end
  end
end
