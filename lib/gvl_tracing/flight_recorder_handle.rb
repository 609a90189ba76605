# frozen_string_literal: true

module GvlTracing
  # What {GvlTracing.flight_recorder} returns.
  class FlightRecorderHandle < Handle
    # Writes the window as it is now. The file appears whole or not at all.
    #
    # @param path [String, Pathname, nil] by default a new file in the recorder's folder; `.gz` compresses
    # @return [String] the file's absolute path
    # @raise [Error] if the recorder has been stopped
    # @raise [SystemCallError] if the file could not be written
    def dump(path = nil) = @activity.dump(path)
  end
  private_constant :FlightRecorderHandle
end
