# frozen_string_literal: true

require_relative "flight_recorder/options"
require_relative "flight_recorder/paths"

module GvlTracing
  # Keeps the recent past in memory, and writes it as a trace on demand or when a limit is passed.
  class FlightRecorder < Recording
    # What {GvlTracing.flight_recorder} returns.
    class Handle < Handle
      # Writes the window as it is now. The file appears whole or not at all.
      #
      # @param path [String, Pathname, nil] by default a new file in the recorder's folder; `.gz` compresses
      # @return [String] the file's absolute path
      # @raise [Error] if the recorder has been stopped
      # @raise [SystemCallError] if the file could not be written
      def dump(path = nil) = @activity.dump(path)
    end

    def initialize(dir, options)
      super(Recorder::Settings.new)
      @options = options
      @folder = Paths.writable_folder(dir)
    end

    def dump(path)
      Recorder.check_ractor
      Lifecycle.detect_fork
      file = path && Paths.replaceable_file(path)
      sink = @sink or raise Error, "the flight recorder has been stopped"
      request = while_progressing(sink) { request_dump(sink, file) }
      errno, written = while_progressing(sink) { request.outcome }
      errno.zero? ? written : raise(SystemCallError.new(written, errno))
    rescue Own[Errno::ECANCELED]
      raise Error, "the flight recorder has been stopped"
    end

    private

    def description = "the flight recorder"

    def open_sink = Native::FlightRecorder.open(@folder, Metadata.trace_header.merge(@options.to_native))

    # Detaching begins the dump that a trigger has left pending.
    def detached(sink, ending)
      @sink = nil
      while_progressing(sink) { !sink.tap(&:wait_a_moment).writing? } if sink.writing?
    rescue Own[Errno::ETIMEDOUT] => error
      Warnings.say "the flight recorder's last dump is missing: #{error.message}"
    end

    # Nil if another dump is in the way.
    def request_dump(sink, path)
      request = Interrupts.deferred { sink.request_dump(path)&.tap { sink.checkpoint } }
      sleep 0.01 unless request
      request
    end

    # Repeats the block until it returns something. A large dump may take its time, but not a stuck one.
    def while_progressing(sink)
      progress = sink.progress
      deadline = next_deadline
      overdue = false
      until (result = yield)
        if progress != sink.progress
          progress = sink.progress
          deadline = next_deadline
        elsif overdue
          raise Errno::ETIMEDOUT, "nothing could be written for #{Native::Sink::DEADLINE} s"
        end
        overdue = Clock.seconds > deadline
      end
      result
    end

    def next_deadline = Clock.seconds + Native::Sink::DEADLINE
  end
  private_constant :FlightRecorder
end
