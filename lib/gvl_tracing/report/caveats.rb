# frozen_string_literal: true

module GvlTracing
  # What the reader of a profile or a comparison must be told, since its figures alone would not show it. Of a file
  # that was cut short, the loader has warned already.
  module Caveats
    class << self
      def of(data)
        limits = data.folded - [:links]
        [
          ("the figures sum #{data.runs.size} separate runs or dumps" if data.runs.size > 1),
          ("the recording lost #{data.lost} events, so some time is missing" if data.lost.positive?),
          ("the limit on #{limits.join(" and ")} was reached, so the rest are summed more coarsely" if limits.any?)
        ].compact
      end

      def of_profile(data)
        [
          ("the trace has no stacks, so it is exported by thread" if data.profile.all? { |row| row.site.stack.empty? }),
          ("the limit on links was reached, so later samples have no trace_id" if data.folded.include?(:links))
        ].compact + of(data)
      end
    end
  end
  private_constant :Caveats
end
