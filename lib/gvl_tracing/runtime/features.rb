# frozen_string_literal: true

module GvlTracing
  # Keeps some of the hooks at work without a recording. A forked child inherits none, so it gives none back.
  class Features
    # `features` are of Native::FEATURE_*.
    def initialize(*features)
      @features = features
      @forks = nil
    end

    def taken? = @forks == Native.forks

    # The caller must defer interrupts.
    def take
      @forks = Native.forks
      @features.each { |feature| Native.count_feature(feature, +1) }
      ThreadSnapshot.take
    end

    # It may be repeated.
    def give_back
      return unless taken?

      @forks = nil
      @features.each { |feature| Native.count_feature(feature, -1) }
    end
  end
end
