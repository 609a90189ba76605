# frozen_string_literal: true

require_relative "../../support/terminal"

module GvlTracing
  module Terminal
    # Colours text, or leaves it alone. Colour only repeats what the text says, so nothing is lost without it.
    class Palette
      CODES = {bold: 1, dim: 2, red: 31, green: 32, yellow: 33, blue: 34}.freeze

      # Follows https://no-color.org.
      def self.for(io) = new(io&.tty? && ENV["NO_COLOR"].to_s.empty? && ENV["TERM"] != "dumb")

      def initialize(enabled)
        @enabled = enabled
      end

      def paint(text, *styles)
        return text if !@enabled || styles.empty? || text.empty?

        "\e[#{CODES.fetch_values(*styles).join(";")}m#{text}\e[0m"
      end
    end
  end
end
