# frozen_string_literal: true

require_relative "export/folded"
require_relative "export/otlp_profiles"
require_relative "export/pprof"

module GvlTracing
  class Report
    # A report as a profile, for other tools. The same data always gives the same bytes.
    module Export
      FORMATS = {pprof: Pprof, otlp: OTLPProfiles, folded: Folded}.freeze

      def self.of(data, format) = FORMATS.fetch(Check.one_of(:format, format, FORMATS.keys)).new(data).encode

      # nil for another tool's file, which has no wall clock.
      def self.unix_time(process, instant)
        origin = process.metadata[:origin_unix_ns]
        origin + instant if origin.is_a?(Integer)
      end
    end
    private_constant :Export
  end
end
