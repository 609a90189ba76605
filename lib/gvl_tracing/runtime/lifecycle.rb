# frozen_string_literal: true

module GvlTracing
  # Carries whatever is active through a fork, an exec and the process's exit.
  #
  # A participant has two methods. Both run with interrupts deferred, and neither may raise.
  # - `before_exit(ending)` completes all output. The ending is :exit (Process.daemon too), :exec, or :abrupt, in which
  #   none of the program's code may run.
  # - `resume` goes on in a forked child, where the parent's sinks and threads must not be touched; or in the same
  #   process, after an exec or a Process.daemon that failed.
  module Lifecycle
    # Ruby sends every kind of fork through `_fork`, except the one in `daemon`.
    module Forking
      def _fork
        pid = gvl_tracing__fork
        Lifecycle.detect_fork if pid.zero?
        pid
      end

      def daemon(*arguments) = Lifecycle.leaving(:exit) { gvl_tracing_daemon(*arguments) }
    end

    # These end the program without running finalizers.
    module Exiting
      def exec(*arguments, **options)
        Lifecycle.leaving(:exec) do
          if options[:unsetenv_others] && ENV.key?(BEFORE_EXEC)
            given = Hash.try_convert(arguments.first) ? arguments.shift.to_hash : {}
            arguments.unshift(ENV.slice(BEFORE_EXEC).merge(given))
          end
          gvl_tracing_exec(*arguments, **options)
        end
      end

      def exit!(*arguments) = Lifecycle.leaving(:abrupt) { gvl_tracing_exit!(*arguments) }
    end

    PATCHES = [
      Patches.new(Process.singleton_class, Forking),
      *[Kernel, Kernel.singleton_class, Process.singleton_class].map { |owner| Patches.new(owner, Exiting) },
      *Interrupts::PATCHES
    ].freeze

    # What participants tell the program that an exec starts. TraceFile gives its content.
    BEFORE_EXEC = "GVL_TRACING_BEFORE_EXEC"

    @participants = {}.compare_by_identity
    @forks = Native.forks
    @exit_sentinel = nil

    class << self
      def add(participant)
        detect_fork
        Interrupts.watch
        PATCHES.each(&:install)
        watch_for_exit
        @participants[participant] = true
      end

      def remove(participant) = @participants.delete(participant)

      # Grows in each forked child. What was made under a smaller count is a parent's.
      def forks = Native.forks

      def participants = @participants.keys

      # Public methods call this first, since a C extension can fork without telling Ruby.
      def detect_fork
        resume if Native.main_ractor? && @forks != Native.forks
      end

      # The block ends this process or replaces it. If it returns, it has failed or made a daemon.
      def leaving(ending)
        return yield unless Native.main_ractor?

        Interrupts.deferred do
          before_exit(ending)
          yield
        ensure
          resume
        end
      end

      private

      def resume
        Interrupts.deferred do
          @forks = Native.forks
          Native.sync_hooks
          participants.each(&:resume)
        end
      end

      def before_exit(ending)
        detect_fork
        return participants.each { |participant| participant.before_exit(ending) } unless ending == :abrupt

        Native::Sink.keeping_gvl { participants.each { |participant| participant.before_exit(:abrupt) } }
      end

      # Finalizers run after every `at_exit` block, whenever that was registered. So the program's own
      # `at_exit { GvlTracing.stop }` comes first, and tests that run from `at_exit` are traced.
      def watch_for_exit
        return if @exit_sentinel

        sentinel = Object.new
        ObjectSpace.define_finalizer(sentinel) do
          @exit_sentinel = nil
          Interrupts.deferred { before_exit(:exit) }
        end
        @exit_sentinel = sentinel
      end
    end
  end
end
