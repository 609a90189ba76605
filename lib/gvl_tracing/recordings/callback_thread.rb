# frozen_string_literal: true

module GvlTracing
  # Calls a block of the program's with each result of one sink, on a thread of the gem's own. A subclass defines:
  #
  # - `await_result`, which blocks until there may be a result, or `finish` has been called;
  # - `take_result`, which returns the next one, or nil;
  # - `complete_sink`, after which the last result can be taken.
  #
  # At exit Ruby kills every thread, and waits for them without limit. The thread delivers the last results as it
  # dies. No thread can be made by then, so the one that bounds that wait is made just before, by `at_exit`.
  class CallbackThread
    # No block's ordinary `rescue` should catch it.
    class Overdue < Exception # standard:disable Lint/InheritException
    end

    @running = []
    @exit_is_watched = false

    class << self
      attr_reader :running

      def watch_exit
        return if @exit_is_watched

        @exit_is_watched = true
        at_exit { start_exit_timer }
      end

      private

      def start_exit_timer
        @exit_is_watched = false
        OwnThread.launch("gvl-tracing exit") { time_exit } if running.any?
      rescue Own[ThreadError]
        nil # The program has frozen its ThreadGroup.
      end

      def time_exit
        Thread.handle_interrupt(Object => :immediate) { loop { Thread.stop } }
      ensure
        deadline = Clock.seconds + Native::Sink::DEADLINE
        running.dup.each { |one| one.end_by(deadline) }
      end
    end

    # `owner` is the kind of recording, for the thread's name and for warnings.
    def initialize(owner, callback)
      @owner = owner
      @callback = callback
      @forks = Native.forks
      @finished = Thread::Queue.new # It is only ever closed, which a trap handler may do.
      @thread = nil
      @overdue = @warned = false
    end

    def start
      start_thread
      CallbackThread.running << self
      CallbackThread.watch_exit
      self
    end

    # For a sink that is detached. Waits a limited time for the block to get the last result. The block may call it.
    def finish
      wake_to_finish
      thread = @thread
      CallbackThread.running.delete(self) unless thread&.alive?
      thread.join(Native::Sink::DEADLINE) if thread&.alive? && thread != Thread.current
    end

    def end_by(deadline)
      thread = @thread
      return unless thread && @forks == Native.forks

      thread.raise(Overdue) unless thread.join([deadline - Clock.seconds, 0].max)
    end

    private

    def start_thread = @thread = OwnThread.launch("gvl-tracing #{@owner}") { run }

    def wake_to_finish = @finished.close

    def active? = !@finished.closed? && @forks == Native.forks

    def run
      while active?
        await_result
        deliver
      end
    rescue Overdue
      @overdue = true
    rescue Exception # standard:disable Lint/RescueException -- What is raised into this thread counts as a kill.
      nil
    ensure
      deliver_last unless replaced?
    end

    # A kill ends the recording only if the process is exiting.
    def replaced?
      return false unless active? && Thread.main.alive?

      start_thread
      true
    rescue ThreadError => error
      Warnings.say "a #{@owner}'s thread was killed, and cannot be replaced: #{error.message}"
      false
    end

    def deliver_last
      complete_sink
      deliver
    ensure
      CallbackThread.running.delete(self)
    end

    def deliver
      while !@overdue && (result = take_result)
        call_back(result)
      end
    end

    # Nothing is deferred, since a thread that the block starts would inherit that, and could not be killed.
    def call_back(result)
      Thread.handle_interrupt(Object => :immediate) { @callback.call(result) }
    rescue Overdue
      @overdue = true
      Warnings.say "a #{@owner}'s block was still running #{Native::Sink::DEADLINE} s after the program ended"
    rescue Exception => error # standard:disable Lint/RescueException -- Nothing may end the recording.
      Guard.warn_of("a #{@owner}'s block", error) unless @warned
      @warned = true
    end
  end
end
