# frozen_string_literal: true

module GvlTracing
  # A Ruby thread of the gem's own. Programs count, join and kill all the threads that they can list, so it is in
  # neither Thread.list nor their ThreadGroup. Its waiting for the GVL is in no figure.
  class OwnThread < Thread
    GROUP = ThreadGroup.new
    START_SECONDS = 0.05

    # For Thread's singleton class. A thread that forks is the child's main thread.
    module Listing
      def list
        visible = [Thread.current, Thread.main]
        gvl_tracing_list.reject { |thread| OwnThread === thread && !visible.include?(thread) }
      end
    end

    PATCHES = Patches.new(Thread.singleton_class, Listing)

    class << self
      # The block runs with interrupts deferred, so it does its work even if the thread is killed before it first runs.
      def launch(name)
        PATCHES.install
        Interrupts.deferred do
          thread = new do
            Native.mark_own_thread(Thread.current, nil)
            yield
          end
          thread.name = name
          mark(thread)
          move_to_own_group(thread)
          thread
        end
      end

      private

      # A new thread queues for the GVL before it can mark itself. On Ruby 3.2 it has no slot until the OS runs it.
      def mark(thread)
        deadline = Clock.seconds + START_SECONDS
        until Native.mark_own_thread(thread, ThreadSnapshot.os_thread_id_of(thread))
          break if !thread.alive? || !Native.recording? || Clock.seconds > deadline
        end
      end

      def move_to_own_group(thread)
        GROUP.add(thread)
      rescue Own[ThreadError]
        nil # The program has enclosed its group.
      end
    end
  end
end
