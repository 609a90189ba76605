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
          [place, -row.caused, row.span.to_s, row.site.location.to_s, row.site.method_name.to_s, row.kind]
        end
      end

      private

      # A hot line is one culprit, whichever of its callees a sample happened to find. But a C call is to blame as
      # itself, and so is a method whose line is not known.
      def culprit_of(row)
        site = row.site
        by_line = !ReportData::CALL_KINDS.include?(row.kind) && site.location&.match?(/:\d+\z/)
        [row.span, row.kind, site.location, by_line ? nil : site.method_name]
      end

      def merge(rows)
        leader = heaviest_first(rows) { |row| row.site.method_name }.fetch(0).max_by(&:caused) || rows.fetch(0)
        caused = rows.sum(&:caused)
        threads = heaviest_first(rows) { |row| [row.thread.pid, row.thread.tid] }.map { |same| same.fetch(0).thread }
        estimated = rows.select(&:estimated).sum(&:caused) > ESTIMATED_SHARE * caused
        ReportData::BlameRow.new(span: leader.span, kind: leader.kind, site: leader.site, caused:, estimated:, threads:)
      end

      def heaviest_first(rows, &)
        rows.group_by(&).values.sort_by.with_index { |same, index| [-same.sum(&:caused), index] }
      end
    end
  end
end
