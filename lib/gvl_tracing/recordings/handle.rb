# frozen_string_literal: true

module GvlTracing
  # What a caller gets for something that runs until it is stopped. It keeps that thing's other methods, which are for
  # the rest of the gem, out of the public API.
  class Handle
    def initialize(activity, label)
      @activity = activity
      @label = label
    end

    # Ends it in this process. It may be repeated.
    #
    # @return [nil]
    def stop
      @activity.stop
      nil
    end

    # @return [String]
    def inspect = "#<GvlTracing #{@label}>"
  end
end
