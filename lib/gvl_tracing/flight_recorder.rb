# frozen_string_literal: true

require_relative "flight_recorder/options"
require_relative "flight_recorder/paths"

module GvlTracing
  # Keeps the recent past in memory, and writes it as a trace on demand or when a limit is passed.
  class FlightRecorder
    include SinkOwner

    @active = []

    class << self
      # Those that have not been stopped, oldest first.
      attr_reader :active
    end

    def initialize(dir, window:, max_bytes:, max_files:, cooldown:, dump_on:)
      @options = Options.new(window:, max_bytes:, max_files:, cooldown:, dump_on:)
      @settings = Recorder::Settings.new
      @sink = nil
      @stopped = false
      Recorder.check(@settings)
      @folder = Paths.writable_folder(dir)
      start
      FlightRecorder.active << self
    end

    def dump(path) = write(nil, path && Paths.replaceable_file(path))

    # Writes a dump that a trigger has left pending, and stops recording in this process.
    def stop
      Recorder.check_ractor
      Lifecycle.catch_up
      @stopped = true
      FlightRecorder.active.delete(self)
      leave_process
      Lifecycle.remove(self)
    end

    def dump_to_descriptor(descriptor) = write(descriptor, nil)

    def continue_in_child
      @sink = nil
      start unless @stopped
    rescue SystemCallError => error
      Warnings.say "the flight recorder has stopped in process #{Process.pid}: #{error.message}"
    end

    def leave_process
      sink = @sink or return
      Thread.handle_interrupt(Object => :never) { sink.detach }
      while_progressing(sink) { !sink.tap(&:wait_a_moment).writing? } if sink.writing?
      @sink = nil if sink.equal?(@sink)
    rescue Errno::ETIMEDOUT => error
      @sink = nil
      Warnings.say "the flight recorder's last dump is missing: #{error.message}"
    end

    private

    def start = attach_sink(@settings) { Native::FlightRecorder.open(@folder, Metadata.heading.merge(@options.to_native)) }

    def write(descriptor, path)
      Recorder.check_ractor
      Lifecycle.catch_up
      sink = @sink or raise Error, "the flight recorder has been stopped"
      order = while_progressing(sink) { place_order(sink, descriptor, path) }
      errno, file = while_progressing(sink) { order.outcome }
      errno.zero? ? file : raise(SystemCallError.new(file, errno))
    rescue Errno::ECANCELED
      raise Error, "the flight recorder has been stopped"
    end

    # Nil if another dump is in the way.
    def place_order(sink, descriptor, path)
      order = Thread.handle_interrupt(Object => :never) { sink.order(descriptor, path)&.tap { sink.checkpoint } }
      sleep 0.01 unless order
      order
    end

    # Repeats the block until it returns something. A large dump may take its time, but not a stuck one.
    def while_progressing(sink)
      progress = sink.progress
      deadline = next_deadline
      loop do
        overdue = Monotonic.nanoseconds > deadline
        result = yield
        return result if result

        if progress != sink.progress
          progress = sink.progress
          deadline = next_deadline
        elsif overdue
          raise Errno::ETIMEDOUT, "nothing could be written for #{Native::Sink::DEADLINE} s"
        end
      end
    end

    def next_deadline = Monotonic.nanoseconds + Native::Sink::DEADLINE * 1_000_000_000
  end
  private_constant :FlightRecorder
end
