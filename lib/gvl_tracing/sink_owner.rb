# frozen_string_literal: true

module GvlTracing
  # For a Lifecycle participant that keeps a native sink in `@sink`, and the `Native.forks` of its attaching in `@forks`.
  module SinkOwner
    private

    # Attaches the sink that the block makes. A trap handler may raise at any point, and then nothing stays attached.
    # Or it may fork, and then the sink that `continue_in_child` has attached stands.
    def attach_sink(settings)
      Thread.handle_interrupt(Object => :never) do
        sink = nil #: untyped
        Lifecycle.add(self)
        forks = Native.forks
        Recorder.attach(settings) { sink = yield }
        @forks ||= forks
        @sink ||= sink
      ensure
        sink&.detach unless @sink == sink
        Lifecycle.remove(self) unless @sink
      end
    end
  end
  private_constant :SinkOwner
end
