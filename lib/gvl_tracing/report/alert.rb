# frozen_string_literal: true

require_relative "blame"

module GvlTracing
  # The wait, hold or span that fired a flight recorder's dump. Its signature in sig/ gives each field's meaning.
  Alert = Data.define(:trigger, :pid, :tid, :subject, :began, :duration, :limit, :unfinished, :data)

  class Alert
    # While the holder has no CPU, its code is named only if it caused this share of the waiting, or ran for that share
    # of the limit.
    NOTABLE_SHARE = 0.15
    SHARE_OF_LIMIT = 0.5
    PART_OF = {wait: :gvl, hold: :gvl, lock: :lock, pool: :pool}.freeze

    # What most of its time went into.
    def part = PART_OF[trigger] || span_parts.max_by { |_, time| time }&.first || :other

    def span_parts = data.spans.max_by(&:total)&.parts || {}

    # The BlameRow of the code that ran meanwhile, if that is where the time went.
    def code
      return own_code if %i[running gc].include?(part)
      return unless part == :gvl

      row = data.blame.first
      return unless row && row.kind != :descheduled

      share = row.caused.fdiv(row.caused + descheduled)
      row if share >= NOTABLE_SHARE || share * duration >= SHARE_OF_LIMIT * limit
    end

    # The waiting that was caused by a holder without a CPU.
    def descheduled = data.blame.sum { |row| row.kinds.fetch(:descheduled, 0) }

    # The lock or pool, if that is where the time went.
    def contention = (data.locks.find { |lock| (lock.kind == :pool) == (part == :pool) } if %i[lock pool].include?(part))

    # Whichever of a BlameRow and a Contention::Holder is to blame; nil if that is not known.
    def culprit = code || contention&.holders&.first

    # A thread holds the GVL at most once during one wait or hold. A span may have many holds, so it gives 0.
    def hold_of(thread) = if trigger == :span
                            0
                          else
                            data.profile.sum { |row| row.thread.equal?(thread) ? row.held : 0 }
                          end

    private

    def own_code
      rows = data.profile.select { |row| row.thread.tid == tid && row.kind != :descheduled }
      Blame.rank(rows.map { |row| row.with(caused: row.held) }).first
    end
  end
end
