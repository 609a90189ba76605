# frozen_string_literal: true

# A client queries a server that answers in 5 ms: first alone, then beside a thread that computes.
#
# In the trace: at first the client's queries are packed tightly. Once the cruncher starts, every
# read and write gives the GVL away, and getting it back takes 100 ms of `wants_gvl`. Timed from
# inside the client, it would look as if the server had become slow.

require "gvl-tracing"

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

def fib(n) = (n < 2) ? n : fib(n - 1) + fib(n - 2)

# The server is another process, so it has a GVL of its own.
SERVER = [RbConfig.ruby, "-e", "$stdout.sync = true; (sleep 0.005; puts :answer) while gets"].freeze

def query(server)
  server.puts "query"
  server.gets
end

IO.popen(SERVER, "r+") do |server|
  query(server) # Wait for it to boot.

  GvlTracing.start(ARGV.fetch(0, "io_against_cpu.json")) do
    deadline = now + 1.5

    client = Thread.new do
      Thread.current.name = "client"
      query(server) while now < deadline
    end

    sleep 0.5

    cruncher = Thread.new do
      Thread.current.name = "cruncher"
      fib(20) while now < deadline
    end

    [client, cruncher].each(&:join)
  end
end
