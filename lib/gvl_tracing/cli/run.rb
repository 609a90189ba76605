# frozen_string_literal: true

module GvlTracing
  module CLI
    # Becomes the user's command, so that signals, the terminal and the exit status are that command's own.
    class Run < Command
      DEFAULT_OUTPUT = "gvl-trace.json"

      describe "run", position: 10, summary: "Trace a Ruby program without editing it",
        usage: "run [-o FILE] -- COMMAND...", example: "gvl-tracing run -o out.json -- bundle exec rake import"

      private

      def define_options(parser)
        @output = DEFAULT_OUTPUT
        parser.on("-o", "--output FILE", "Where to write; .gz compresses (default: #{DEFAULT_OUTPUT})") { |file| @output = file }
      end

      # The command's own flags are not ours, with or without `--`.
      def parse(parser, arguments) = parser.order(arguments)

      def perform(command)
        program = command.first or raise UsageError, "name the command to run"
        raise UsageError, "-o needs the name of a file" if @output.empty?
        raise Error, "command not found: #{program}" unless executable?(program)

        output = File.absolute_path(@output)
        leave_for_first_ruby(output)
        Warnings.say "tracing into #{Terminal.printable(@output)}" if $stderr.tty?
        exec(environment(output), [program, program], *command.drop(1))
      end

      # Asked first, so that a typing mistake does not empty an earlier trace.
      def executable?(program)
        candidates = program.include?("/") ? [program] : ENV.fetch("PATH", "").split(":").map { |dir| File.join(dir, program) }
        candidates.any? { |file| File.file?(file) && File.executable?(file) }
      end

      # Opening a pipe and closing it would end its reader.
      def leave_for_first_ruby(output)
        path = TracePath.new(output)
        File.write(path.own, "") unless File.pipe?(path.own)
        File.delete(path.own) if path.has_pid?
      end

      # RUBYLIB lets a bundle that lacks this gem load it all the same, and unlike RUBYOPT it allows spaces.
      def environment(output)
        {
          "GVL_TRACING_OUTPUT" => output,
          "GVL_TRACING_OWNER" => "first:#{output}",
          "GVL_TRACING_RUBY" => "#{RUBY_ENGINE} #{RbConfig::CONFIG["ruby_version"]}",
          "RUBYLIB" => [*library_paths, *ENV["RUBYLIB"]].join(File::PATH_SEPARATOR),
          "RUBYOPT" => [*ENV["RUBYOPT"], "-rgvl_tracing/preload"].join(" ")
        }
      end

      # RubyGems may keep the compiled extension apart from the Ruby files.
      def library_paths
        extension = $LOADED_FEATURES.grep(%r{/gvl_tracing/native\.\w+\z}).map { |file| File.dirname(file, 2) }
        [File.expand_path("../..", __dir__.to_s)] | extension
      end
    end
  end
end
