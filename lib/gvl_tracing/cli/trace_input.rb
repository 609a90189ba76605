# frozen_string_literal: true

module GvlTracing
  module CLI
    # The options that pick a part of some traces, and the reading of that part.
    class TraceInput
      NAMES_SHOWN = 5

      def self.no_such_span(glob, names)
        known = names.first(NAMES_SHOWN).map { |name| %("#{name}") }.join(", ")
        "no span's name matches #{glob}; the trace has #{names.empty? ? "none" : known}#{" and more" if names.size > NAMES_SHOWN}"
      end

      def define_options(parser, pid: true, thread: true)
        parser.on("--pid PID[,PID]", "Only these processes") { @pids = [*@pids, *Values.counts(_1)] } if pid
        parser.on("--thread GLOB", "Only the waiting of threads whose name matches") { @thread = _1 } if thread
        parser.on("--from TIME", "Start this far into the trace, as in 1.5 or 200ms") { @from = Values.seconds(_1) }
        parser.on("--to TIME", "End this far into the trace") { @to = Values.seconds(_1) }
      end

      def read(paths, by: [], span: nil, slowest: nil, id: nil, steps: nil, histories: false)
        require_relative "../output/terminal/progress_bar"
        raise UsageError, "--from must come before --to" if @to && (@from || 0) >= @to
        raise UsageError, "standard input can be read only once" if paths.count("-") > 1

        loader = ReportLoader.new(by:, pids: @pids, thread: @thread, from: @from, to: @to, span:, slowest:, id:, steps:, histories:)
        data = Terminal::ProgressBar.show { |bar| loader.read(paths) { |_, done, size| bar.update(done, size) } }
        refuse_empty_choice(data)
        raise Error, self.class.no_such_span(span, data.span_names) if span && (histories || !slowest) && data.spans.none? { _1.count.positive? }

        data
      end

      # The options that were given, as they might be typed.
      def filters(span:)
        times = {"--from" => @from, "--to" => @to}.transform_values { |seconds| seconds && "#{seconds.to_f}s" }
        given = {"--span" => span, "--pid" => @pids&.join(","), "--thread" => @thread, **times}.compact
        given.map { |flag, value| "#{flag} #{UTF8.of(value)}" }.join(" ")
      end

      private

      # An empty report would read as good news.
      def refuse_empty_choice(data)
        raise Error, "the trace has nothing between --from and --to" if (@from || @to) && data.duration.zero?

        missing = Array(@pids) - data.processes.map(&:pid)
        raise Error, "the trace has no process #{missing.join(", ")}" if missing.any?
        raise Error, "no thread's name matches #{@thread}" if @thread && data.threads.map(&:states).all?(&:empty?)
      end
    end
  end
end
