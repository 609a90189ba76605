# frozen_string_literal: true

# For scenarios in which one C call holds the GVL, and delays other threads. Stalling loads it.

# A thread that wants the GVL every few milliseconds. Its spans get their name only as they end, as a router's do.
def serve(name)
  named_thread(name) do
    loop do
      GvlTracing.span("request") do |span|
        sleep 0.002
        span.name = "GET /#{name}"
      end
    end
  end.tap { |thread| sleep 0.005 until thread.name }
end

def dumps(folder = "dumps") = Dir.glob("#{folder}/*").sort

def await_dumps(count, folder = "dumps") = (sleep 0.01 until dumps(folder).size >= count)
