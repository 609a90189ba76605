# frozen_string_literal: true

module GvlTracing
  class Listener
    # A thread that the program did not ask for, and so should not notice.
    class ServiceThread < Thread
      # The block may raise nothing. It can be killed, whatever interrupts its creator had masked.
      def self.launch(name, &work)
        thread = new { Thread.handle_interrupt(Object => :immediate) { work.call } }
        thread.name = name
        thread.thread_variable_set(:fork_safe, true) # Or Puma warns of it before forking.
        thread
      end

      alias_method :await_end, :join

      # `Thread.list.each(&:join)` is a common way to wait for a program's own threads.
      def join(_limit = nil) = self

      def finish
        return if Thread.current == self

        kill
        await_end
      end
    end
  end
end
