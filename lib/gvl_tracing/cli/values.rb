# frozen_string_literal: true

module GvlTracing
  module CLI
    # Reads the values of options. OptionParser puts the option's name before an error's text.
    module Values
      class << self
        def count(text) = text.match?(/\A[1-9]\d{0,8}\z/) ? text.to_i : refuse(text, "a whole number from 1")

        def counts(text) = (text.empty? ? [text] : text.split(",", -1)).map { |part| count(part) }

        def seconds(text) = Parse.seconds(text) || refuse(text, Parse::DURATION_EXAMPLES)

        # As a fraction: 0.2 for "20%".
        def percent(text) = text.match?(/\A\d{1,9}(\.\d+)?%?\z/) ? text.to_f / 100 : refuse(text, "a percentage such as 50%")

        def refuse(text, expected) = raise(OptionParser::InvalidArgument, "#{text} (expected #{expected})")
      end
    end
  end
end
