# frozen_string_literal: true

require "uri"

module GvlTracing
  # The parts of `gvl-tracing view`.
  module Viewer
    # Where Perfetto's web UI is.
    class UI
      # Nil unless it is a web address.
      def self.parse(url)
        uri = URI.parse(url)
        new(uri) if uri.is_a?(URI::HTTP) && !uri.host.to_s.empty?
      rescue URI::InvalidURIError
        nil
      end

      def initialize(uri)
        @uri = uri.normalize
        @uri.fragment = nil
      end

      # As a browser sends it.
      def origin = @uri.origin

      # What follows the # never reaches the UI's own server.
      def address_for(trace_url) = "#{@uri}#!/?url=#{trace_url}"
    end
  end
  private_constant :Viewer
end
