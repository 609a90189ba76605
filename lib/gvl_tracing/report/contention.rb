# frozen_string_literal: true

module GvlTracing
  # All waiting for one thing other than the GVL: a lock, a pool, a server's threads or an event loop. Its signature in
  # sig/ gives each field's meaning.
  Contention = Data.define(:kind, :name, :holders, :waiters)

  class Contention
    Holder = Data.define(:span, :site, :caused, :count, :longest, :held, :used, :held_with_known_use, :doing, :thread)
    Waiter = Data.define(:span, :site, :waited, :count, :longest)

    class Holder
      # Of the time for which it had connections; nil if that is not known.
      def share_used = (used.fdiv(held_with_known_use) if held_with_known_use.positive?)

      def share_of(part) = doing.fetch(part, 0).fdiv([doing.values.sum, 1].max)

      def main_part = (doing.max_by { |_, time| time }&.first if doing.values.sum.positive?)
    end

    def waited = waiters.sum(&:waited)

    def count = waiters.sum(&:count)

    def caused = holders.sum(&:caused)

    def unattributed = [waited - caused, 0].max

    # How much of the waiting came about while the holder was in that part of its own time.
    def share_behind(part) = holders.sum { |holder| holder.caused * holder.share_of(part) }.fdiv([waited, 1].max)
  end
end
