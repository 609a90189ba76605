# frozen_string_literal: true

# The fault `mutex`: a refresh keeps the lock while it waits for another service, so no one can read the rate meanwhile.
module ExchangeRate
  LOCK = Mutex.new
  @rate = 1.0

  def self.current
    LOCK.synchronize { @rate }
  end

  def self.refresh
    LOCK.synchronize { @rate = Partner.get("/rate").to_f }
  end
end
