# frozen_string_literal: true

module Bench
  # What one trial cost, in seconds and bytes. A figure that does not apply is nil.
  Measurement = Struct.new(
    :require_time,
    :wall,          # of the work alone
    :cpu,           # of the whole process, from before start until after stop
    :stop_time,
    :arm_time,
    :memory_growth, # peak resident memory, over what was resident before start
    :file_size,
    :transitions,   # found in the file
    :lost           # events that the file admits to have lost
  )
end
