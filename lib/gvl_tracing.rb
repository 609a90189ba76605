# frozen_string_literal: true

if defined?(GvlTracing) && GvlTracing.respond_to?(:start)
  raise LoadError, "gvl-timeline cannot share a process with the gvl-tracing gem, which it replaces and which is " \
    "already loaded: remove gvl-tracing from the Gemfile, or uninstall it"
end

# Shows what every thread did with the Global VM Lock, and who made whom wait.
module GvlTracing
  # Every constant that the gem's files define is private, but for these.
  private_class_method def self.const_added(name)
    own = const_source_location(name)&.first.to_s.start_with?("#{__dir__}/gvl_tracing")
    private_constant name if own && !%i[Error Rack Railtie Report Sidekiq VERSION].include?(name)
  end
  constants(false).each { |name| const_added(name) }

  # Raised when the gem is used out of turn, as by a second {GvlTracing.start}.
  class Error < RuntimeError
  end
end

# All that `start` and `stop` need is loaded now, because a trap handler cannot require. So is what spans need,
# because other Ractors cannot. The rest waits until it is used.
require_relative "gvl_tracing/version"
require_relative "gvl_tracing/support/extension"
require_relative "gvl_tracing/support/patches"
require_relative "gvl_tracing/support/interrupts"
require_relative "gvl_tracing/support/warnings"
require_relative "gvl_tracing/support/guard"
require_relative "gvl_tracing/support/clock"
require_relative "gvl_tracing/support/parse"
require_relative "gvl_tracing/support/check"
require_relative "gvl_tracing/support/utf8"
require_relative "gvl_tracing/runtime/pools"
require_relative "gvl_tracing/runtime/thread_names"
require_relative "gvl_tracing/runtime/thread_snapshot"
require_relative "gvl_tracing/runtime/own_thread"
require_relative "gvl_tracing/runtime/lifecycle"
require_relative "gvl_tracing/runtime/backend"
require_relative "gvl_tracing/runtime/native_stacks"
require_relative "gvl_tracing/runtime/recorder"
require_relative "gvl_tracing/recordings/recording"
require_relative "gvl_tracing/recordings/handle"
require_relative "gvl_tracing/runtime/metadata"
require_relative "gvl_tracing/traces/trace_file"
require_relative "gvl_tracing/recordings/trace"
require_relative "gvl_tracing/recordings/started_trace"
require_relative "gvl_tracing/runtime/open_telemetry_ids"
require_relative "gvl_tracing/runtime/span"

module GvlTracing
  {
    Features: "runtime/features",
    FlightRecorder: "recordings/flight_recorder",
    Listener: "remote/listener",
    Measurement: "recordings/measurement",
    Metrics: "integrations/metrics",
    Monitor: "recordings/monitor",
    MonitorLog: "recordings/monitor_log",
    Prediction: "prediction/prediction",
    Probes: "runtime/probes",
    Report: "report",
    ReportData: "report/report_data",
    ReportFactory: "report",
    ReportLoader: "traces/report_loader",
    SpanSubscription: "runtime/span_subscription",
    SummaryRows: "traces/summary_rows",
    TraceSource: "traces/trace_source"
  }.each { |name, file| autoload name, "#{__dir__}/gvl_tracing/#{file}" }

  class << self
    # Traces every thread of the process into a file that Perfetto opens.
    #
    # @param path [String, Pathname] a name that ends in `.gz` is compressed; `%p` stands for the pid. A file
    #   that is still being written is never replaced: the trace then takes another name, with a warning.
    # @param os_threads_view_enabled [Boolean] also show which OS thread ran each Ruby thread
    # @param stacks [Boolean] sample the code that holds the GVL
    # @param signals [Boolean] false rules out any signal, handler or helper process; a JIT then hides long C calls
    # @param native [Boolean] also sample the native stack inside long C calls and GC, with a signal
    # @param branches [Boolean] as `native`, and also take the CPU's last branches, where it records them
    # @param gc [Boolean] show the garbage collector's pauses
    # @param backend [:hook, :jmp, nil] how recording is switched on and off; `GVL_TRACING_BACKEND` or :hook by default
    # @param fork [:follow, :ignore] whether each forked child writes a trace of its own
    # @param buffer_size [Integer, nil] bytes for events that wait to be written; 16 MiB by default
    # @param max_events [Integer, nil] complete the file after this many changes of state
    # @yield the code to trace; without a block, tracing lasts until {stop} or the process's exit
    # @return the block's value, or true
    # @raise [Error] if a trace has been started already
    # @raise [ArgumentError, TypeError] for a wrong option or path
    # @raise [SystemCallError] if the file cannot be opened or, after the block, could not be written
    def start(path, os_threads_view_enabled: false, stacks: true, signals: true, native: false, branches: false, gc: true,
      backend: nil, fork: :follow, buffer_size: nil, max_events: nil, &block)
      settings = Recorder::Settings.new(gc:, stacks:, signals:, native:, branches:, backend:, buffer_size:)
      file = TraceFile.replacing(TracePath.new(path))
      trace = Trace.new(file, settings, os_threads_view_enabled:, fork:, max_events:)
      block ? StartedTrace.during(trace, &block) : StartedTrace.start(trace)
    end

    # Completes the trace that {start} began. Any thread may call it, and so may a trap handler.
    #
    # @return [true]
    # @raise [Error] if no trace is running
    # @raise [SystemCallError] if the file could not be written
    def stop = StartedTrace.stop

    # @return [Boolean] whether a {start} is active
    def running? = StartedTrace.running?

    # @!method span(name, attributes: nil)
    #   Marks the block as one unit of work, so that traces and reports can blame it by name. Spans may nest.
    #
    #   @param name [String, Symbol]
    #   @param attributes [Hash, nil] shown in the trace; OpenTelemetry, if loaded, adds `trace_id` and `span_id`
    #   @yieldparam span [Span]
    #   @return the block's value

    # Puts a named moment in the trace.
    #
    # @param name [String, Symbol]
    # @param attributes [Hash, nil]
    # @return [nil]
    def mark(name, attributes: nil)
      Native.mark(name, attributes) if Native.spans_wanted?(name, attributes)
    end

    # Calls the block with each span that begins from now on, as it ends and on its own thread. No file is needed.
    #
    # @yieldparam span [Span] with its times
    # @return [#stop] the subscription
    def on_span(&callback)
      raise ArgumentError, "on_span needs a block" unless callback

      Handle.new(SpanSubscription.new(callback).start, "span subscription")
    end

    # Keeps the recent past in memory, and writes it as a trace when a limit is passed or on `dump`.
    # Each dump is logged on standard error. Each forked child goes on with a window of its own.
    #
    # @param dir [String, Pathname] the folder for dumps, which is made if need be
    # @param signals [Boolean] as for {start}
    # @param native [Boolean] as for {start}
    # @param branches [Boolean] as for {start}
    # @option options [Numeric] :window (30) seconds to keep
    # @option options [Integer] :max_bytes (16 MiB) memory for them; the window is shorter while they do not fit
    # @option options [Numeric] :cooldown (60) seconds after a triggered dump before the next can fire
    # @option options [Hash{Symbol => Numeric}] :dump_on ({}) limits in seconds for any of `wait:` (one thread's wait
    #   for the GVL), `hold:` (one hold, while another thread waits), `span:`, `lock:` and `pool:` (one wait for either)
    # @option options [Integer] :max_files (20) beyond this, the recorder deletes a dump that it wrote in this process
    # @yieldparam dump [#path, #trigger, #duration, #limit, #message] each file, once it is written, on a thread of the
    #   recorder's own; without a block there is no thread
    # @return [#dump, #stop] `stop` first writes a dump that a trigger has left pending, and waits at most 5 seconds
    #   for the block
    # @raise [ArgumentError, TypeError] for a wrong option or path
    # @raise [SystemCallError] if the folder cannot be written
    def flight_recorder(dir, signals: true, native: false, branches: false, **options, &callback)
      Recorder.check_ractor
      recorder = FlightRecorder.new(dir, FlightRecorder::Options.new(**options), signals:, native:, branches:, callback:)
      FlightRecorder::Handle.new(recorder.start, "flight recorder")
    end

    # Lets this user reach the process with `gvl-tracing attach`, `top` and `dump`, through a Unix socket. It adds
    # no Ruby thread, and answers even during a stall. Forked children listen too. Without a socket, it only warns.
    #
    # @return [#stop] the same object on every call; `stop` also ends all clients' traces
    def listen
      Recorder.check_ractor
      Listener.start
    end

    # Reports on the whole process while the block runs, without a file. Calls may nest, and overlap on several threads.
    #
    # @param stacks [Boolean] sample the code that holds the GVL
    # @param signals [Boolean] false rules out any signal, handler or helper process; a JIT then hides long C calls
    # @param gc [Boolean] tell the garbage collector's pauses from running
    # @param native [Boolean] as for {start}; the report then shows native stacks
    # @param branches [Boolean] as for {start}
    # @return [Report]
    # @raise [Error] outside the main Ractor
    def measure(stacks: true, signals: true, native: false, branches: false, gc: true, &block)
      raise ArgumentError, "GvlTracing.measure needs a block" unless block

      Recorder.check_ractor
      settings = Recorder::Settings.new(gc:, stacks:, signals:, native:, branches:)
      ReportFactory.call(Measurement.new(settings).during(&block), native: settings.native)
    end

    # Keeps the report's figures for the whole process, in bounded memory and without a file, until its `stop`. It goes
    # on in every forked child.
    #
    # @param interval [Numeric] seconds from one call of the block to the next
    # @param stacks [Boolean] sample the code that holds the GVL
    # @param signals [Boolean] false rules out any signal, handler or helper process; a JIT then hides long C calls
    # @param gc [Boolean] tell the garbage collector's pauses from running
    # @param native [Boolean] as for {start}; the reports then show native stacks
    # @param branches [Boolean] as for {start}
    # @yieldparam report [Report] one interval's, on a thread of the monitor's own; without a block there is no thread
    # @return [#report, #waited, #thread_waited, #waiting, #stop] `stop` waits at most 5 seconds for the block to get
    #   the last, shorter interval, and the block may call it
    # @raise [Error] outside the main Ractor
    def monitor(interval: 10, stacks: true, signals: true, native: false, branches: false, gc: true, &block)
      Recorder.check_ractor
      settings = Recorder::Settings.new(gc:, stacks:, signals:, native:, branches:)
      Monitor::Handle.new(Monitor.new(settings, interval, block).start, "monitor")
    end

    # Keeps Prometheus counters of all waiting and of who caused it. It goes on in every forked child. The processes
    # that give the same port, or the same `dir`, have one set of totals. It needs the prometheus-client gem.
    #
    # @param port [Integer, nil] serve `/metrics` there
    # @param bind [String] the IP address to serve on
    # @param registry [Prometheus::Client::Registry, nil] add the metrics to it, for the application's own exporter
    # @param dir [String, Pathname, nil] the folder for the totals; needed without a port
    # @param interval [Numeric] seconds from one update of the totals to the next, in each process
    # @param stacks [Boolean] sample the code that holds the GVL, which tells the kinds of hold apart
    # @param signals [Boolean] as for {start}
    # @return [#stop]
    # @raise [LoadError] without prometheus-client
    # @raise [Error] if they are on already
    # @raise [ArgumentError, TypeError] for a wrong option
    # @raise [SystemCallError] if the folder cannot be written
    def metrics(port: nil, bind: "127.0.0.1", registry: nil, dir: nil, interval: 5, stacks: true, signals: true)
      Recorder.check_ractor
      settings = Recorder::Settings.new(stacks:, signals:)
      Handle.new(Metrics.new(settings, port:, bind:, registry:, dir:, interval:).start, "metrics")
    end

    # Lets outside tracers, such as bpftrace, see the USDT probes while no trace is running. Until one attaches, this
    # costs about as much as an empty hook. Forked children inherit it. It may be repeated.
    #
    # @return [Boolean] false, after a warning, on a system that has no probes
    def enable_probes = Probes.enable

    # Undoes {enable_probes}, however often that was called. Probes still fire while something records.
    #
    # @return [nil]
    def disable_probes = Probes.disable
  end
end
