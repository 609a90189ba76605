# frozen_string_literal: true

module GvlTracing
  module CLI
    # Reads the values of options. OptionParser puts the option's name before an error's text.
    module Values
      SECONDS_IN = {nil => 1r, "us" => 0.000001r, "ms" => 0.001r, "s" => 1r, "m" => 60r}.freeze

      class << self
        def count(text) = text.match?(/\A[1-9]\d{0,8}\z/) ? text.to_i : refuse(text, "a whole number from 1")

        def counts(text) = (text.empty? ? [text] : text.split(",", -1)).map { |part| count(part) }

        # Seconds, unless a unit follows.
        def seconds(text)
          match = text.match(/\A(\d{1,7}(?:\.\d+)?|\.\d+)(us|ms|s|m)?\z/) or refuse(text, "a time such as 1.5 or 200ms")
          match[1].to_r * SECONDS_IN.fetch(match[2])
        end

        # As a fraction: 0.2 for "20%".
        def percent(text) = text.match?(/\A\d{1,9}(\.\d+)?%?\z/) ? text.to_f / 100 : refuse(text, "a percentage such as 50%")

        def refuse(text, expected) = raise(OptionParser::InvalidArgument, "#{text} (expected #{expected})")
      end
    end
  end
end
