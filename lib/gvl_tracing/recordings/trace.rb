# frozen_string_literal: true

module GvlTracing
  # One trace: a file in this process and, after a fork, one in each child, all on one time origin.
  class Trace < Recording
    # `file` is this process's TraceFile.
    def initialize(file, settings, os_threads_view_enabled: false, fork: :follow, max_events: nil)
      super(settings)
      @file = file
      @os_threads_view = Check.boolean(:os_threads_view_enabled, os_threads_view_enabled)
      @follow_forks = Check.one_of(:fork, fork, %i[follow ignore]) == :follow
      @max_events = max_events.nil? ? 0 : Check.integer(:max_events, max_events, 1..2**62)
      @origin = nil
    end

    # A pipe may have no reader yet. The wait for one is out here, where it can be interrupted.
    def start
      super
    rescue Own[Errno::ENXIO]
      raise unless File.pipe?(@file.name)

      sleep 0.01
      retry
    end

    private

    def description = "the trace"

    def open_sink = @file.open { |descriptor| Native::FileSink.open(descriptor, file_options) }

    def file_options
      header = Metadata.trace_header(@origin ||= Clock.nanoseconds)
      header.merge(path: @file.name, compressed: @file.compressed?, max_events: @max_events,
        os_threads_view: @os_threads_view)
    end

    def restart(forked)
      return if forked && !@follow_forks

      next_file = forked ? @file.for_child : @file.successor
      return unless next_file

      @file = next_file
      attach
    end

    def detached(sink, ending)
      @sink = nil
      @file.protect_from_next_program if ending == :exec
      outcome = sink.outcome
      raise Errno::ETIMEDOUT, "#{@file.name} was still not written after #{Native::Sink::DEADLINE} s" unless outcome
      raise SystemCallError.new(@file.name, outcome[:error]) unless outcome[:error].zero?

      warn_of_loss(outcome[:lost_events]) if outcome[:lost_events].positive?
    end

    def warn_of_loss(count)
      Warnings.say "#{count} events were lost because they came faster than #{@file.name} could be written; " \
        "the trace shows the gaps as \"unknown\". A larger buffer_size may help."
    end
  end
end
