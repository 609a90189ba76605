# frozen_string_literal: true

module GvlTracing
  module CLI
    # Tells an operator what an outside tracer needs to know.
    class ListProbes < Command
      describe "probes", position: 100, summary: "List the USDT probes, for bpftrace and its like",
        usage: "probes", example: "gvl-tracing probes"

      private

      def perform(operands)
        raise UsageError, "probes takes no arguments" unless operands.empty?
        raise Error, "USDT probes exist only on Linux, for x86-64 and aarch64" if Probes.list.empty?

        puts <<~TEXT
          Provider:       gvl_tracing
          Library:        #{Terminal.printable(library)}
          Code patching:  #{patching}

          #{table.join("\n")}

          tid is the thread's number in traces, time is nanoseconds on the monotonic clock, and name is a C string.
          Probes fire while a process records, or runs with GVL_TRACING_PROBES=1 or GvlTracing.enable_probes. Try:

            bpftrace -p PID -e 'usdt:*:gvl_tracing:wants_gvl { @[arg0] = count(); }'
        TEXT
      end

      def table = Probes.list.map { |probe| "  #{"#{probe[:name]}(#{probe[:arguments]})".ljust(30)}#{probe[:meaning]}" }

      def library = File.realpath($LOADED_FEATURES.grep(%r{/gvl_tracing/(?:[\d.]+/)?native\.so\z}).fetch(0))

      def patching
        obstacle = Backend.obstacle
        obstacle ? "refused (#{obstacle}), so the jmp backend uses a flag" : "possible, so the jmp backend works"
      end
    end
  end
end
