# frozen_string_literal: true

module GvlTracing
  # Reports a trouble of the tracer's own that must not become the program's.
  module Warnings
    def self.say(message)
      warn "gvl-tracing: #{message}"
    rescue Own[]
      nil # The program has closed its standard error, or turns warnings into exceptions.
    end
  end
end
