# frozen_string_literal: true

require "json"
require "open3"

# Asks the real Perfetto about a trace. It needs Node.js, so it is for the tests in test/heavy/.
module Perfetto
  TOOL = File.expand_path("../perfetto/perfetto", __dir__)
  COUNTS = %i[processes threads slices counters counter_values flows unfinished_slices overlapping_slices].freeze

  # Perfetto could not load the trace or run the query.
  Error = Class.new(StandardError)

  # What Perfetto imported. `errors` has a line for each kind of row that it rejected or lost.
  Check = Struct.new(*COUNTS, :errors)

  def self.check(path)
    output, errors, = Open3.capture3(TOOL, "check", path.to_s)
    raise Error, errors unless output.match?(/^(ok|FAILED)$/)

    counts = COUNTS.to_h { |name| [name, Integer(output[/^#{name}: (\d+)$/, 1])] }
    Check.new(**counts, errors: output.scan(/^(?:error|data_loss): .*/))
  end

  # The rows, as Hashes with String keys. `ts` and `dur` are in nanoseconds.
  def self.sql(path, query)
    output, errors, status = Open3.capture3(TOOL, "sql", path.to_s, query)
    raise Error, errors unless status.success?

    JSON.parse(output.force_encoding(Encoding::UTF_8))
  end
end
