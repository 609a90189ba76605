# frozen_string_literal: true

module GvlTracing
  # Something that has a native sink attached in each process, until it is stopped. This class owns attaching,
  # detaching, interrupts, fork and exit. A subclass defines `description` and `open_sink`, and may define:
  #
  # - `attached(sink)`, to begin using a new sink;
  # - `detached(sink, ending)`, to complete its output; the ending is :stop, or one of Lifecycle's;
  # - `restart(forked)`, if it does not simply `attach` again in a child, or after an exec that failed.
  #
  # All of them run with interrupts deferred. A trap handler can still raise or fork at any point, and cannot lock a
  # Mutex. So there is no lock: racing callers of `stop` pop one permit from an Array, which the GVL makes atomic.
  class Recording
    def initialize(settings)
      @settings = settings
      @sink = nil
      @forks = nil # Native.forks, once it has begun.
      @attached = @stopping = false
      @stop_permit = [true]
    end

    # A caller that is interrupted gets nothing that it could stop, so it is stopped here.
    def start
      Recorder.check_ractor
      Lifecycle.detect_fork
      Interrupts.deferred { resolving_conflict { attach } }
      started = self
    ensure
      stop_quietly if @attached && !started
    end

    # Every caller waits for the sink. One gets true, or the error that kept the output from being completed; the rest
    # get false. If a trap handler raises during the wait, it can be stopped again.
    def stop
      Recorder.check_ractor
      Interrupts.deferred do
        Lifecycle.detect_fork
        next false unless @forks

        @stopping = true
        sink = @sink
        sink&.detach
        next false unless @stop_permit.pop

        Lifecycle.remove(self)
        complete(sink, :stop)
        true
      end
    end

    # For callers that must not raise.
    def stop_quietly = warning_of_failure { stop }

    def active? = @attached && !@stop_permit.empty?

    # Whether it may be paused, so that another recording can choose the process's buffer and backend.
    def can_pause? = false

    def before_exit(ending)
      sink = @sink
      sink&.detach
      warning_of_failure { complete(sink, ending) }
    end

    def resume
      forked = @forks != Native.forks
      return if @attached && !forked

      @sink = nil
      @attached = false
      @forks &&= Native.forks
      Lifecycle.remove(self)
      restart(forked) unless @stopping
    rescue Own[SystemCallError, ThreadError, Error] => error
      Warnings.say "#{description} has stopped in process #{Process.pid}: #{error.message}"
    end

    private

    def attached(sink) = nil

    def detached(sink, ending) = nil

    def restart(forked) = attach

    # A listener keeps the recorder running with the default settings, so it is paused for a recording that needs others.
    def resolving_conflict
      conflict = Recorder.conflict_with(@settings) or return yield

      running = Lifecycle.participants.grep(Recording) #: Array[untyped]
      raise ArgumentError, conflict unless running.any? && running.all?(&:can_pause?)

      begin
        running.each { |recording| recording.before_exit(:exit) }
        yield
      ensure
        running.each(&:resume)
      end
    end

    # If a trap handler raises, nothing stays attached. If it forks, the child keeps the sink that `resume` attached.
    def attach
      forks = Native.forks
      Lifecycle.add(self)
      sink = nil #: untyped
      Recorder.attach(@settings) { sink = open_sink }
      adopt(sink) if forks == Native.forks
    ensure
      sink&.detach unless @attached && sink.equal?(@sink)
      Lifecycle.remove(self) unless @attached
    end

    def adopt(sink)
      @forks = Native.forks
      @sink = sink
      attached(sink)
      @attached = true
    end

    # A trap handler that forked during the wait for `sink` has replaced it already.
    def complete(sink, ending)
      return unless sink && @attached && sink.equal?(@sink)

      @attached = false
      detached(sink, ending)
    end

    def warning_of_failure
      yield
    rescue Own[SystemCallError] => error
      Warnings.say "#{description} is incomplete: #{error.message}"
    end
  end
end
