# frozen_string_literal: true

module GvlTracing
  # Numbers as people read them: three digits and a unit.
  module Units
    NANOSECONDS_IN = {"µs" => 1e3, "ms" => 1e6, "s" => 1e9}.freeze

    class << self
      def time(nanoseconds)
        return "0" if nanoseconds.zero?

        unit, size = NANOSECONDS_IN.reverse_each.find { |_, size| nanoseconds.abs >= size * 0.9995 }
        size ? "#{number(nanoseconds / size)} #{unit}" : "#{nanoseconds.round} ns"
      end

      def number(value)
        return count(value.round) if value.abs >= 99.95

        format((value.abs >= 9.995) ? "%.1f" : "%.2f", value)
      end

      def count(integer) = integer.to_s.gsub(/\d(?=(\d{3})+\z)/, '\0,')

      def counted(integer, noun) = "#{count(integer)} #{noun}#{"s" unless integer == 1}"

      # Never rounds to "0%" what did happen.
      def percent(part, whole)
        return "0%" unless part.positive? && whole.positive?

        share = 100.0 * part / whole
        (share < 0.5) ? "<1%" : "#{share.round}%"
      end
    end
  end
end
