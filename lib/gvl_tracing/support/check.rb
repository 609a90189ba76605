# frozen_string_literal: true

module GvlTracing
  # Checks of arguments. Each returns the value, or raises an ArgumentError that names the option.
  module Check
    class << self
      def boolean(name, value) = one_of(name, value, [true, false])

      def one_of(name, value, choices)
        choices.include?(value) ? value : refuse(name, value, choices.map(&:inspect).join(" or "))
      end

      def integer(name, value, range)
        return value if value.is_a?(Integer) && range.cover?(value)

        refuse(name, value, "an Integer from #{range.begin} to #{range.end}")
      end

      # Returns nanoseconds. ActiveSupport's durations claim to be Numeric, and so pass.
      def seconds(name, value, range)
        number = Float(value, exception: false) if value.is_a?(Numeric)
        return (number * 1e9).round if number && range.cover?(number)

        least = format("%f", range.begin).sub(/\.?0+\z/, "")
        refuse(name, value, "from #{least} to #{range.end} seconds")
      end

      def refuse(name, value, expected)
        raise ArgumentError, "#{name} must be #{expected}, not #{value.inspect}"
      end
    end
  end
end
