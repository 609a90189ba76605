# frozen_string_literal: true

require_relative "writes"

module Bench
  # The worst case for dormant probes, and the two backends side by side.
  class Probes < Writes
    def contenders = %w[untraced empty_hook ours_dormant ours ours_jmp]

    def columns = %i[wall wall_added cpu_added lost]

    def obstacle = ("probes exist only on Linux" unless RUBY_PLATFORM.include?("linux"))

    def targets = %i[wall cpu].map { |clock| added(clock, "ours_dormant", "empty_hook", at_most: 1.2) }
  end
end
