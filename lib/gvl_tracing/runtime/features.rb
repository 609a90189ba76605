# frozen_string_literal: true

module GvlTracing
  # Keeps some of the hooks at work without a recording. A forked child inherits no wants, and so has none to give back.
  class Wants
    # `features` are of Native::WANT_*.
    def initialize(*features)
      @features = features
      @forks = nil
    end

    def taken? = @forks == Native.forks

    # The caller must defer interrupts.
    def take
      @forks = Native.forks
      @features.each { |feature| Native.want(feature, +1) }
      Census.take
    end

    # It may be repeated.
    def give_back
      return unless taken?

      @forks = nil
      @features.each { |feature| Native.want(feature, -1) }
    end
  end
  private_constant :Wants
end
