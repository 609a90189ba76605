# frozen_string_literal: true

module GvlTracing
  # Sums a profile's fine rows into the few that a person reads.
  module Blame
    ESTIMATED_SHARE = 1/10r # A row is marked as an estimate if more of its time is one.

    class << self
      # Descheduled time comes last, so that the first row names the same code on a busy machine as on a quiet one.
      def rank(profile)
        culprits = profile.select { |row| row.caused.positive? }.group_by { |row| culprit_of(row) }
        culprits.values.map { |rows| merge(rows) }.sort_by do |row|
          place = (row.kind == :descheduled) ? 1 : 0
          [place, -row.caused, row.span.to_s, row.site.location.to_s, row.site.method_name.to_s, row.kind,
            row.site.noticed_at.to_s]
        end
      end

      # A line is one culprit, whatever it was found doing.
      def culprit_of(row)
        site = row.site
        return [row.span, site.location] if site.location&.match?(/:\d+\z/)

        [row.span, site.location, row.kind, site.method_name, site.noticed_at]
      end

      private

      # The row takes its kind from the kind that caused the most, and its site from that kind's worst method.
      def merge(rows)
        by_kind = heaviest_first(rows, &:kind)
        leader = heaviest_first(by_kind.fetch(0)) { |row| row.site.method_name }.fetch(0).max_by(&:caused) || rows.fetch(0)
        kinds = by_kind.to_h { |same| [same.fetch(0).kind, same.sum(&:caused)] }
        caused = rows.sum(&:caused)
        threads = heaviest_first(rows) { |row| [row.thread.pid, row.thread.tid] }.map { |same| same.fetch(0).thread }
        estimated = rows.select(&:estimated).sum(&:caused) > ESTIMATED_SHARE * caused
        ReportData::BlameRow.new(span: leader.span, kind: leader.kind, kinds:, site: leader.site, caused:, estimated:,
          threads:)
      end

      # A tie goes by name, since merging traces changes the order of the rows.
      def heaviest_first(rows, &)
        rows.group_by(&).sort_by { |key, same| [-same.sum(&:caused), key.to_s] }.map(&:last)
      end
    end
  end
end
