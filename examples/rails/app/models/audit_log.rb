# frozen_string_literal: true

require "monitor"

# The fault `monitor`: archiving keeps the lock through a pause, so no one can add an entry meanwhile.
module AuditLog
  LOCK = Monitor.new
  PAUSE = 0.5
  @entries = []

  def self.add(entry)
    LOCK.synchronize { @entries = @entries.last(99) << entry }
  end

  def self.archive
    LOCK.synchronize { @entries.slice!(0..).tap { sleep PAUSE } }
  end
end
