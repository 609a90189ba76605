# frozen_string_literal: true

module GvlTracing
  # One trace: a file in this process and, after a fork, one in each child, all on one time origin.
  class Trace
    include SinkOwner

    def initialize(path, settings, os_threads_view_enabled: false, fork: :follow, max_events: nil)
      @path = path
      @settings = settings
      @os_threads_view = Check.boolean(:os_threads_view_enabled, os_threads_view_enabled)
      @follow_forks = Check.one_of(:fork, fork, %i[follow ignore]) == :follow
      @max_events = max_events.nil? ? 0 : Check.integer(:max_events, max_events, 1..2**62)
      @origin = nil
      @sink = nil
      @file_name = path.own
      @forks = nil # Native.forks, once the trace has begun.
      @stopping = false
      @stop_permit = [true] # Racing callers of `stop` pop it, which the GVL makes atomic.
    end

    def writing? = !@sink.nil? && !@stop_permit.empty?

    # Opening a pipe may wait for a reader, so interrupts are masked only afterwards.
    def start(file_name = @path.own)
      Recorder.check(@settings)
      descriptor = IO.sysopen(file_name, "wb")
      @file_name = file_name
      start_on(descriptor)
    ensure
      Native::TraceFile.close_descriptor(descriptor) if descriptor
    end

    # Writes to a duplicate of the descriptor.
    def start_on(descriptor) = attach_sink(@settings) { Native::TraceFile.open(descriptor, file_options) }

    # Every caller waits for the file. One gets true, or else what kept the file from being written; the rest get false.
    # If a trap handler raises during the wait, the trace can be stopped again.
    def stop
      return false unless @forks

      @stopping = true
      Thread.handle_interrupt(Object => :never) do
        sink = @sink
        sink&.detach
        next false unless @stop_permit.pop

        Lifecycle.remove(self)
        let_go_of(sink)
        true
      end
    end

    # For callers that must not raise.
    def stop_quietly = warning_of_failure { stop }

    def leave_process
      Thread.handle_interrupt(Object => :never) do
        sink = @sink
        sink&.detach
        warning_of_failure { let_go_of(sink) }
      end
    end

    def continue_in_child
      @sink = nil
      Lifecycle.remove(self)
      file_name = next_file_name unless @stopping
      @forks &&= Native.forks
      warning_of_failure { start(file_name) } if file_name
    end

    private

    # After a Process.daemon that failed, this is still the process that completed the last file.
    def next_file_name
      return @path.after(@file_name) if @forks == Native.forks

      @path.for_child if @follow_forks
    end

    def file_options
      origin = @origin ||= Monotonic.nanoseconds
      {
        origin:, process_name: Metadata.process_name, metadata: Metadata.of_process(origin),
        os_threads_view: @os_threads_view, compressed: @path.compressed?, max_events: @max_events
      }
    end

    # For a detached sink. A trap handler that forked during the wait has replaced it already.
    def let_go_of(sink)
      return unless sink&.equal?(@sink)

      @sink = nil
      errno, lost_events = sink.outcome
      raise Errno::ETIMEDOUT, "#{@file_name} was still not written after #{Native::Sink::DEADLINE} s" unless errno
      raise SystemCallError.new(@file_name, errno) unless errno.zero?

      warn_of_loss(lost_events) if lost_events&.positive?
    end

    def warn_of_loss(count)
      Warnings.say "#{count} events were lost because they came faster than #{@file_name} could be written; " \
        "the trace shows the gaps as \"unknown\". A larger buffer_size may help."
    end

    def warning_of_failure
      yield
    rescue SystemCallError => error
      Warnings.say "the trace is incomplete: #{error.message}"
    end
  end
  private_constant :Trace
end
