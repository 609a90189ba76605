# frozen_string_literal: true

# A program in which the span "holder" keeps a Mutex while the span "waiter" waits for it.
module LockConvoy
  PROGRAM = <<~RUBY
    lock = Mutex.new
    waiter = nil
    GvlTracing.span("holder") do
      lock.synchronize do
        waiter = Thread.new { GvlTracing.span("waiter") { lock.synchronize {} } }
        Thread.pass until waiter.stop?
        sleep 0.05
      end
    end
    waiter.join
  RUBY

  # The nanoseconds of waiting for locks that a report's JSON has as caused, and as suffered.
  def self.totals(report)
    caused = report[:locks].flat_map { |lock| lock[:holders] }.sum { |holder| holder[:caused_ms] }
    [caused, report[:locks].sum { |lock| lock[:waited_ms] }].map { |ms| (ms * 1e6).round }
  end
end
