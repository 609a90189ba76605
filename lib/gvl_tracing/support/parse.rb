# frozen_string_literal: true

module GvlTracing
  # The one grammar for values that come as text, in variables and on the command line. Case and surrounding space do
  # not matter. Each method returns nil for text that it does not understand.
  module Parse
    BOOLEANS = {
      "1" => true, "true" => true, "yes" => true, "on" => true,
      "0" => false, "false" => false, "no" => false, "off" => false, "" => false
    }.freeze
    BOOLEAN_EXAMPLES = "1, true, yes or on, or else 0, false, no or off"

    DURATION = /\A(\d{1,8}(?:\.\d+)?|\.\d+) ?(us|ms|s|m|h)?\z/
    SECONDS_IN = {"us" => 0.000001r, "ms" => 0.001r, "s" => 1r, nil => 1r, "m" => 60r, "h" => 3600r}.freeze
    DURATION_EXAMPLES = "a time such as 1.5 or 200ms"

    SIZE = /\A(\d{1,15}) ?([kmg])?\z/
    BYTES_IN = {nil => 1, "k" => 1024, "m" => 1024**2, "g" => 1024**3}.freeze

    class << self
      def boolean(text) = BOOLEANS[normalize(text)]

      # A number without a unit is seconds already.
      def seconds(text)
        match = DURATION.match(normalize(text)) or return
        match[1].to_r * SECONDS_IN.fetch(match[2])
      end

      def bytes(text)
        match = SIZE.match(normalize(text)) or return
        match[1].to_i * BYTES_IN.fetch(match[2])
      end

      private

      def normalize(text) = text.b.strip.downcase
    end
  end
end
