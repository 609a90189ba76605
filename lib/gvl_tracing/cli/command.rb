# frozen_string_literal: true

require "optparse"
require_relative "../support/terminal"

module GvlTracing
  module CLI
    # The command line is wrong, as opposed to the files or processes that it names.
    class UsageError < StandardError
    end

    # Reads the values of options. OptionParser puts the option's name before an error's text.
    module Values
      COUNT = /\A[1-9]\d{0,8}\z/

      class << self
        def count(text) = text.match?(COUNT) ? text.to_i : refuse(text, "a whole number from 1")

        def counts(text) = (text.empty? ? [text] : text.split(",", -1)).map { |part| count(part) }

        def seconds(text) = Parse.seconds(text) || refuse(text, Parse::DURATION_EXAMPLES)

        # As a fraction: 0.2 for "20%".
        def percent(text)
          text.match?(/\A\d{1,9}(\.\d+)?%?\z/) ? text.to_f / 100 : refuse(text, "a percentage such as 50%")
        end

        def refuse(text, expected) = raise(OptionParser::InvalidArgument, "#{text} (expected #{expected})")
      end
    end

    # A subcommand. A subclass calls `describe`, adds its flags in `define_options`, and does its work in `perform`,
    # which raises UsageError, Error or a SystemCallError to fail. It requires what it needs only then.
    class Command
      class << self
        attr_reader :command_name, :position, :summary, :usage, :example

        # `position` orders the overview.
        def describe(name, position:, summary:, usage:, example:)
          @command_name, @position, @summary, @usage, @example = name, position, summary, usage, example
        end
      end

      def call(arguments)
        wants_help = false
        parser = OptionParser.new("#{self.class.summary}.\n\nUsage: gvl-tracing #{self.class.usage}\n\n", 24, "  ")
        parser.version = VERSION
        define_options(parser)
        parser.on("-h", "--help", "Show this help") { wants_help = true }
        # OptionParser cannot match an argument that is not valid in the locale's encoding.
        operands = parse(parser, arguments.map { |argument| argument.valid_encoding? ? argument : argument.b })
        wants_help ? puts(parser.help, "", "Example: #{self.class.example}") : perform(operands)
        true
      end

      private

      def define_options(parser) = nil

      def parse(parser, arguments) = parser.permute(arguments)
    end
  end
end
