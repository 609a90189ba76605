# frozen_string_literal: true

module Bench
  # Every step hands the GVL to another thread.
  class PingPong < Workload
    def description = "Two threads pass a ball through two queues, #{rallies} times there and back."

    def run
      ping = Queue.new
      pong = Queue.new
      partner = Thread.new { rallies.times { pong << ping.pop } }
      rallies.times do
        ping << :ball
        pong.pop
      end
      partner.join
    end

    def targets = [close_to_floor, nothing_lost]

    private

    def rallies = scaled(5_000)
  end
end
