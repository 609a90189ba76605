# frozen_string_literal: true

module GvlTracing
  # How recording is switched on: by a flag that the hooks read (:hook), or by patching jumps into them (:jmp).
  module Backend
    NAMES = %i[hook jmp].freeze
    VARIABLE = "GVL_TRACING_BACKEND"

    @warned = false

    class << self
      # `name` is what the caller asked for, if anything. It counts only for a new recording.
      def choose(name) = current || name || default

      # Why a sink could not have this backend now, or nil.
      def conflict_with(name)
        chosen = name || choose(nil)
        in_force = current
        return if !in_force || chosen == in_force

        "backend is #{chosen.inspect}, but this process is already recording with #{in_force.inspect}"
      end

      # What the recording really uses: :flag where :jmp was refused.
      def in_use
        errno = Native.patch_outcome or return :hook
        errno.zero? ? :jmp : :flag
      end

      def warn_of_fallback
        return if @warned || in_use != :flag

        @warned = true
        Warnings.say "the jmp backend cannot patch code here (#{describe(Native.patch_outcome.to_i)}), " \
          "so it uses a flag instead; traces are the same"
      end

      # Tries to patch. Returns why that failed, or nil. Nothing may be recording.
      def obstacle
        errno = Native.set_patch_points(true)
        Native.set_patch_points(false)
        describe(errno) unless errno.zero?
      end

      private

      def current
        return unless Native.recording?

        Native.patch_outcome ? :jmp : :hook
      end

      def default
        name = ENV.fetch(VARIABLE, "")
        name.empty? ? :hook : Check.one_of(VARIABLE, name, NAMES.map(&:name)).to_sym
      end

      def describe(errno) = SystemCallError.new("", errno).message.delete_suffix(" - ")
    end
  end
end
