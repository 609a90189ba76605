# frozen_string_literal: true

module GvlTracing
  # Prepares the process for native stacks and branch records, and says what it cannot have of them.
  module NativeStacks
    NO_LIBDW = "libdw is not installed, so native stacks have only their innermost frame; " \
      "run `apt install libdw1` (Debian, Ubuntu), `dnf install elfutils-libs` (Fedora) or `apk add libdw` (Alpine)"

    @always = @warned = [].freeze
    @facts = {}.freeze
    @wanted = false

    class << self
      # As `native: true` does for one recording, but for the life of the process and of its forked children.
      def always(branches:)
        @always |= [branches ? :branches : :native]
        Native.always_take_native_stacks(branches) if prepare(branches)
      end

      # For each sink, before it is opened.
      def prepare_for(settings)
        @wanted = (settings.native || @always.any?) && settings.stacks && settings.signals
        prepare(settings.branches || @always.include?(:branches)) if @wanted
      end

      # For the metadata of the sink that is being opened. Every sink gets the samples that any of them asked for.
      def facts = (@wanted || Native.takes_native_stacks?) ? @facts : {}

      private

      def prepare(branches)
        obstacles = Native.prepare_native_stacks(branches)
        refusal = refusal(obstacles[:memory])
        no_branches = why_no_branches(obstacles[:branches])
        @facts = refusal ? {native: refusal} : {native: true, libdw: obstacles[:libdw].zero?, branches: branches && (no_branches || true)}

        say("native stacks are not recorded: #{refusal}") if refusal
        say(NO_LIBDW) unless obstacles[:libdw].zero?
        say("branches are not recorded, only native stacks: #{no_branches}") if no_branches && !refusal
        obstacles[:memory].zero?
      end

      def refusal(errno)
        return "they need Linux on x86-64 or arm64" if errno == Errno::ENOTSUP::Errno
        return "process_vm_readv fails here (#{describe(errno)})" unless errno.zero?

        "they need a signal, and signals are off in this process" unless Native.may_use_signals?
      end

      def why_no_branches(errno)
        case errno
        when 0 then nil
        when Errno::EACCES::Errno, Errno::EPERM::Errno, Errno::ENOSYS::Errno
          "perf_event_open is forbidden here (#{describe(errno)}); it needs kernel.perf_event_paranoid of 2 or less, " \
            "and in a container CAP_PERFMON"
        when Errno::ENOENT::Errno, Errno::ENODEV::Errno, Errno::EOPNOTSUPP::Errno, Errno::EINVAL::Errno
          "this CPU has no branch records, or its virtual machine hides them"
        else "perf_event_open failed (#{describe(errno)})"
        end
      end

      def describe(errno) = SystemCallError.new("", errno).message.delete_suffix(" - ")

      def say(warning)
        return if @warned.include?(warning)

        @warned += [warning]
        Warnings.say(warning)
      end
    end
  end
end
