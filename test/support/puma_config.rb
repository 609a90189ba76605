# frozen_string_literal: true

# On Ruby 3.3 and 3.4, IO#close can hang if a trap handler is writing to that IO (docs/limits.md). Puma's handlers for
# shutting down write to a pipe that its server then closes, so here they run on a thread instead.
first_pid = Process.pid
Signal.singleton_class.prepend(Module.new do
  define_method(:trap) do |signal, *command, &handler|
    stops_a_server = signal == "SIGINT" || (signal == "SIGTERM" && Process.pid != first_pid)
    (handler && stops_a_server) ? super(signal) { Thread.new(&handler) } : super(signal, *command, &handler)
  end
end)
