# frozen_string_literal: true

# Not "gvl-tracing": with GVL_TRACING_OUTPUT set, that would trace this command over the user's file.
require_relative "."
require_relative "cli/command"
Dir.glob("cli/*.rb", base: __dir__).each { |command| require_relative command }

module GvlTracing
  # The `gvl-tracing` command. Each subclass of Command, one a file in cli/, is a subcommand.
  module CLI
    SUCCESS = 0
    FAILURE = 1
    WRONG_USAGE = 2

    class << self
      # @return [Integer] the exit status
      def run(arguments)
        name, *rest = arguments
        command = commands[name]
        command ? command.new.call(rest) : answer_without_command(name, rest)
        SUCCESS
      rescue UsageError, OptionParser::ParseError => error
        complain "#{error.message}; see `gvl-tracing #{"#{name} " if command}--help`"
        WRONG_USAGE
      rescue Errno::EPIPE
        SUCCESS # The reader, such as `head`, has seen enough.
      rescue Error, SystemCallError => error
        complain error.message.sub(/ @ \w+ - /, " - ")
        FAILURE
      end

      private

      def commands = Command.subclasses.sort_by(&:position).to_h { |command| [command.command_name, command] }

      def answer_without_command(name, rest)
        case name
        when "-h", "--help", "help" then commands[rest.first]&.new&.call(["--help"]) || puts(overview)
        when "-v", "--version" then puts "gvl-timeline #{VERSION}"
        when nil then raise UsageError, "name a command (#{commands.keys.join(", ")})"
        else raise UsageError, "unknown command #{name.inspect}"
        end
      end

      def overview
        <<~TEXT
          Shows what every Ruby thread did with the GVL, and who made whom wait.

          Usage: gvl-tracing COMMAND [options]

          #{commands.map { |name, command| "  #{name.ljust(10)}#{command.summary}" }.join("\n")}

          `gvl-tracing COMMAND --help` gives a command's options and an example.
        TEXT
      end

      def complain(message) = $stderr.write("gvl-tracing: #{Terminal.printable(message)}\n")
    end
  end
end
