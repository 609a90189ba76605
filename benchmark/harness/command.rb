# frozen_string_literal: true

require "optparse"
require_relative "race"
require_relative "setup"
require_relative "table"
require_relative "workload"

module Bench
  # The command line. Tables go to standard output, and progress to standard error.
  class Command
    def initialize
      @rounds = 5
      @scale = 1.0
      @contenders = CONTENDERS.keys
    end

    # Returns the exit status. A missed target is a result; only a run that broke is a failure.
    def run(arguments)
      workloads = choose_workloads(parser.parse(arguments))
      setup = Setup.new(@contenders & workloads.flat_map(&:contenders))
      setup.prepare
      races = workloads.filter_map { |workload| race(workload, setup) }
      races.any?(&:failed?) ? 1 : 0
    rescue OptionParser::ParseError => error
      warn "benchmark: #{error.message}", parser.help
      2
    rescue Setup::Error => error
      warn "benchmark: #{error.message}"
      1
    end

    private

    def parser
      OptionParser.new("Usage: bin/benchmark [options] [workload...]") do |parser|
        parser.on("--rounds N", Integer, "Runs of each contender (#{@rounds})") { |count| @rounds = positive(count) }
        parser.on("--scale F", Float, "Multiplies the amount of work (#{@scale})") { |scale| @scale = positive(scale) }
        parser.on("--only A,B", Array, "Contenders to run beside untraced") do |names|
          @contenders &= ["untraced", *known(names, CONTENDERS.keys)]
        end
        parser.separator "\nWorkloads:  #{Workload.names.join(" ")}"
        parser.separator "Contenders: #{CONTENDERS.keys.join(" ")}"
        parser.separator "Example:    bin/benchmark --rounds 15 --only floor,ours writes"
      end
    end

    def positive(number) = number.positive? ? number : raise(OptionParser::InvalidArgument, "(must be above zero)")

    def known(names, choices)
      unknown = names - choices
      unknown.empty? ? names : raise(OptionParser::InvalidArgument, unknown.join(","))
    end

    def choose_workloads(names)
      names = names.empty? ? Workload.names : known(names, Workload.names)
      names.map { |name| Workload.build(name, @scale) }.select { |workload| workload.contenders.intersect?(@contenders) }
    end

    def race(workload, setup)
      return warn("Skipping #{workload.name}: #{workload.obstacle}.") if workload.obstacle

      warn "Running #{workload.name}..."
      Race.new(workload, workload.contenders & @contenders, setup).tap do |race|
        race.run(workload.rounds(@rounds))
        puts Table.new(race, setup), ""
        $stdout.flush
      end
    end
  end
end
