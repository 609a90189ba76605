# frozen_string_literal: true

module GvlTracing
  module CLI
    # Becomes the user's command, so that signals, the terminal and the exit status are that command's own.
    class Run < Command
      DEFAULT_OUTPUT = "gvl-trace.json"
      DEFAULT_DUMPS = "gvl-dumps"
      HEAD_BYTES = 4096
      GZIP_BITS = 31
      TRACE_START = /\A\s*\[\s*\{[^{]*"ph":/n

      describe "run", position: 10, summary: "Trace a Ruby program without editing it",
        usage: "run [options] -- COMMAND...", example: "gvl-tracing run -o out.json -- bundle exec rake import"

      private

      def define_options(parser)
        @output = nil
        help = "Where to write; .gz compresses (default: #{DEFAULT_OUTPUT})"
        parser.on("-o", "--output FILE", help) { |file| @output = file }
        @switches = {}
        parser.on("--no-signals", "Use no signal, handler or helper process") { @switches["GVL_TRACING_SIGNALS"] = "0" }
        parser.on("--native", "Also sample native stacks inside long C calls") { @switches["GVL_TRACING_NATIVE"] = "1" }
        parser.on("--branches", "As --native, and the CPU's last branches too") { @switches["GVL_TRACING_BRANCHES"] = "1" }
        @limits = @dumps = nil
        parser.on("--dump-on LIMITS", "Write only the stalls, as in hold=250ms,lock=1,pool=1") { |text| @limits = limits(text) }
        parser.on("--flight-recorder DIR", "Where those dumps go (default: #{DEFAULT_DUMPS})") { |dir| @dumps = dir }
      end

      def limits(text)
        FlightRecorder::Options.parse(text, "it")
        text.empty? ? raise(ArgumentError, "it is empty") : [*@limits, text].join(",")
      rescue ArgumentError => error
        raise UsageError, "--dump-on: #{error.message}"
      end

      # The command's own flags are not ours, with or without `--`.
      def parse(parser, arguments) = parser.order(arguments)

      def perform(command)
        program = command.first or raise UsageError, "name the command to run"
        raise UsageError, "-o needs the name of a file" if @output == ""
        raise UsageError, "--flight-recorder needs the name of a folder" if @dumps == ""
        raise UsageError, "native stacks need a signal, so leave out --no-signals" if @switches.size > 1 && @switches.key?("GVL_TRACING_SIGNALS")
        raise Error, "command not found: #{program}" unless executable?(program)

        require "zlib"
        flight = (@limits || @dumps) ? flight_variables : {} #: Hash[String, String]
        trace = (@output || flight.empty?) ? trace_variables : {} #: Hash[String, String]
        exec(environment.merge(flight, trace), [program, program], *command.drop(1))
      end

      def flight_variables
        options = [ENV.fetch("GVL_TRACING_FLIGHT_OPTIONS", ""), @limits.to_s].reject(&:empty?).join(",")
        folder = FlightRecorder::Paths.writable_folder(@dumps || DEFAULT_DUMPS)
        {"GVL_TRACING_FLIGHT_RECORDER" => folder, "GVL_TRACING_FLIGHT_OPTIONS" => options}
      end

      def trace_variables
        wanted = @output || DEFAULT_OUTPUT
        output = choose_output(wanted)
        check_output(output)
        Warnings.say "#{Terminal.printable(wanted)} is taken" if output != wanted
        Warnings.say "tracing into #{Terminal.printable(output)}" if output != wanted || $stderr.tty?
        path = File.absolute_path(output)
        {"GVL_TRACING_OUTPUT" => path, "GVL_TRACING_OWNER" => "#{TraceFile.version_of(path)}:#{path}"}
      end

      def executable?(program)
        on_path = ENV.fetch("PATH", "").split(":").map { |dir| File.join(dir, program) }
        candidates = program.include?("/") ? [program] : on_path
        candidates.any? { |file| File.file?(file) && File.executable?(file) }
      end

      # Only a name that the user chose may replace a file, and never one that is being written.
      def choose_output(wanted)
        return wanted if @output && !TraceFile.being_written?(wanted)

        TracePath.first_free(wanted) { |name| !File.exist?(name) }
      end

      # The file is left as it is until a Ruby starts, since the command may run none.
      def check_output(output)
        raise Errno::EISDIR, output if File.directory?(output)
        raise Error, "#{output} is no trace, so it is not replaced; name another file" unless replaceable?(output)

        target = File.exist?(output) ? output : File.dirname(output)
        raise Errno::ENOENT, output unless File.exist?(target)
        raise Errno::EACCES, output unless File.writable?(target)
      end

      def replaceable?(file)
        return true unless File.file?(file) && File.size?(file)

        head = File.binread(file, HEAD_BYTES)
        head = Zlib::Inflate.new(GZIP_BITS).inflate(head) if head.start_with?(TraceSource::GZIP_MAGIC)
        head.match?(TRACE_START)
      rescue Zlib::Error
        false
      end

      def environment
        ruby = [RUBY_ENGINE, RbConfig::CONFIG["ruby_version"], load_path.join(File::PATH_SEPARATOR)]
        {
          "GVL_TRACING_RUBY" => ruby.join(" "),
          "RUBYOPT" => [*ENV["RUBYOPT"], "-r#{preload_path}"].join(" ")
        }.merge(@switches)
      end

      # RubyGems may keep the compiled extension apart from the Ruby files.
      def load_path
        extension = $LOADED_FEATURES.grep(%r{/gvl_tracing/native\.\w+\z}).map { |file| File.dirname(file, 2) }
        [File.expand_path("../..", __dir__.to_s)] | extension
      end

      # Absolute, since a descendant may set a RUBYLIB of its own. RUBYOPT cannot quote a space, so a path that has one
      # is reached through a link in this user's private folder.
      def preload_path
        preload = File.expand_path("../preload.rb", __dir__.to_s)
        return preload unless preload.b.match?(/\s/)

        require_relative "../remote/socket_folder"
        link = File.join(SocketFolder.new.tap(&:prepare).path, "preload-#{Zlib.crc32(preload)}.rb")
        File.symlink(preload, link) unless File.symlink?(link)
        link
      end
    end
  end
end
