# frozen_string_literal: true

module GvlTracing
  # The way to the process's one native recorder, which runs while any sink is attached.
  module Recorder
    DEFAULT_BUFFER_SIZE = 16 * 1024 * 1024
    BUFFER_SIZES = (1024..1024**3)

    # What one sink asks of the recorder. `signals` is on only if all sinks want it, and the other switches if any does.
    # `backend` and `buffer_size` belong to the process, and nil accepts whatever is in use.
    class Settings
      attr_reader :gc, :stacks, :signals, :native, :branches, :backend, :buffer_size

      def initialize(gc: true, stacks: true, signals: true, native: false, branches: false, backend: nil, buffer_size: nil)
        @gc = Check.boolean(:gc, gc)
        @stacks = Check.boolean(:stacks, stacks)
        @signals = Check.boolean(:signals, signals)
        @branches = Check.boolean(:branches, branches)
        @native = Check.boolean(:native, native) || branches
        raise ArgumentError, "native stacks need `stacks` and `signals` to be on" if @native && !(stacks && signals)

        @backend = backend.nil? ? nil : Check.one_of(:backend, backend, Backend::NAMES)
        @buffer_size = buffer_size.nil? ? nil : Check.integer(:buffer_size, buffer_size, BUFFER_SIZES)
      end

      # Takes on the values that the recording has, or will have. A forked child attaches its sinks anew, in any order:
      # the first brings these along, and the rest accept them.
      def resolve
        @backend = Backend.choose(backend)
        @buffer_size = Native.ring_bytes || buffer_size || DEFAULT_BUFFER_SIZE
      end
    end

    class << self
      # Why a sink with these settings could not be attached now, or nil.
      def conflict_with(settings)
        in_use = Native.ring_bytes
        size_differs = in_use && settings.buffer_size && settings.buffer_size != in_use
        return Backend.conflict_with(settings.backend) unless size_differs

        "buffer_size is #{settings.buffer_size}, but this process is already recording with #{in_use}"
      end

      # As `signals: false` does for one recording, but for the life of the process and of its forked children.
      def forbid_signals = Native.forbid_signals

      def check_ractor
        raise Error, "GvlTracing can be started and stopped only from the main Ractor" unless Native.main_ractor?
      end

      # Attaches the Native::Sink that the block makes, and returns it. The caller must `detach` it, and so must defer
      # interrupts until it has stored it.
      def attach(settings)
        settings.resolve
        ThreadNames.follow_renaming
        Pools.watch
        NativeStacks.prepare_for(settings)
        forks = Native.forks
        Native.with_recorder(settings.buffer_size.to_i, settings.backend == :jmp) do |started|
          ThreadSnapshot.take if started
          Backend.warn_of_fallback
          yield.tap { |sink| attach_or_undo(sink, settings) if forks == Native.forks }
        end
      end

      private

      # Attaching waits a moment, so a trap handler that raises is likeliest to do it here.
      def attach_or_undo(sink, settings)
        sink.attach(settings.gc, settings.stacks, settings.signals, settings.native, settings.branches)
        attached = true
      ensure
        sink.detach unless attached
      end
    end
  end
end
