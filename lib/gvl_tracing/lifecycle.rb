# frozen_string_literal: true

module GvlTracing
  # Carries whatever is active through a fork, Process.daemon and the process's exit.
  #
  # A participant has two methods, neither of which may raise:
  # - `continue_in_child`: the parent's sinks and threads are gone, and must not be touched;
  # - `leave_process`: complete all output, since this process is about to end. Under Process.daemon,
  #   `continue_in_child` follows.
  module Lifecycle
    # Ruby sends every kind of fork through `_fork`, except the one in `daemon`.
    module Forking
      def _fork
        pid = super
        Lifecycle.catch_up if pid.zero?
        pid
      end

      def daemon(...)
        Lifecycle.leave_process
        super
      ensure
        Lifecycle.continue_in_child
      end
    end

    @participants = {}.compare_by_identity
    @forks = Native.forks
    @exit_sentinel = nil

    class << self
      def add(participant)
        catch_up
        Process.singleton_class.prepend(Forking)
        watch_for_exit
        @participants[participant] = true
      end

      def remove(participant) = @participants.delete(participant)

      # Public methods call this first, since a C extension can fork without a word to Ruby.
      def catch_up
        continue_in_child unless @forks == Native.forks
      end

      def continue_in_child
        @forks = Native.forks
        Native.settle
        @participants.keys.each(&:continue_in_child)
      end

      def leave_process
        catch_up
        @participants.keys.each(&:leave_process)
      end

      private

      # Finalizers run after every `at_exit` block, whenever that was registered. So the program's own
      # `at_exit { GvlTracing.stop }` comes first, and tests that run from `at_exit` are traced.
      def watch_for_exit
        return if @exit_sentinel

        sentinel = Object.new
        ObjectSpace.define_finalizer(sentinel) do
          @exit_sentinel = nil
          leave_process
        end
        @exit_sentinel = sentinel
      end
    end
  end
  private_constant :Lifecycle
end
