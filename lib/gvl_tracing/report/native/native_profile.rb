# frozen_string_literal: true

require_relative "../../binaries/symbolizer"
require_relative "native_call"
require_relative "native_stack"
require_relative "own_frames"

module GvlTracing
  # A report's native samples, with names. Making one reads the libraries that the trace names, and runs binutils.
  class NativeProfile
    # The data, with its `native` set.
    def self.add_to(data, debug_folders: [])
      Symbolizer.open(debug_folders) { |symbolizer| data.with_native(new(data, symbolizer)) }
    end

    attr_reader :stacks

    def initialize(data, symbolizer)
      @data = data
      @branch_rows, rows = data.native_rows.partition { |row| row.role == :branches }
      own = OwnFrames.new(symbolizer).of(rows)
      @frames = name_addresses(own.flat_map(&:addresses) + @branch_rows.flat_map(&:addresses), symbolizer)
      @stacks = own.map do |one|
        row = one.row
        NativeStack.new(site: row.site, kind: row.kind, frames: @frames.fetch_values(*one.addresses), whole: one.whole,
          count: row.count, time: row.time)
      end
      @stacks_by_site = @stacks.group_by { |stack| key_of(stack) }
    end

    # The data's profile, in which each row that has native samples is divided among their stacks. Totals stay exact.
    # `by_function` lets one stack stand for all that differ only in their addresses.
    def profile(by_function: false)
      shares = @stacks_by_site.transform_values do |stacks|
        alike = stacks.group_by { |stack| by_function ? stack.with_inlines.map { [_1.method_name, _1.library] } : stack.object_id }
        alike.values.map { |same| [same.fetch(0).joined, same.sum(&:count)] } #: Array[share]
      end
      @data.profile.flat_map { |row| divide(row, shares.fetch(key_of(row), [])) }
    end

    # A NativeCall for each line and method that has samples, worst first.
    def calls
      @calls ||= begin
        rows = @data.profile.select { |row| stacks_of(row).any? }.map { |row| part(row, row.site.stack, 0r, covered(row)) }
          .group_by { |row| call_of(row) }
        branches = @branch_rows.group_by { |row| call_of(row) }.transform_values { |same| branches_in(same) }
        calls = @stacks.group_by { |stack| call_of(stack) }.map do |call, stacks|
          NativeCall.new(stacks, rows.fetch(call, []), branches.fetch(call, []))
        end
        calls.sort_by.with_index { |call, index| [-call.caused, -call.held, -call.count, index] }
      end
    end

    # The most sampled stack of a row of the data's blame, or nil.
    def stack_of(blame)
      @rows_by_culprit ||= @data.profile.group_by { |row| Blame.culprit_of(row) }
      stacks = @rows_by_culprit.fetch(Blame.culprit_of(blame), []).uniq { |row| key_of(row) }.flat_map { |row| stacks_of(row) }
      NativeCall.new(stacks, [], []).usual_stack if stacks.any?
    end

    # Sentences on what is missing, and why.
    def notes
      return [nothing_recorded] if @stacks.empty?

      shown = @stacks.flat_map { |stack| stack.frames.map(&:library) }.uniq
      [*shown.filter_map(&:problem).uniq, no_libdw, *no_branches, folded].compact
    end

    private

    # The rows of one data share their Sites.
    def key_of(row) = [row.site.object_id, row.kind]

    def stacks_of(row) = @stacks_by_site.fetch(key_of(row), [])

    # A call too short to count as a stall has the kind `ruby`.
    def call_of(row)
      site = row.site
      [(row.kind == :ruby) ? :c_call : row.kind, site.location, site.method_name, site.noticed_at]
    end

    def name_addresses(addresses, symbolizer)
      addresses.uniq.group_by { |address| symbolizer.library(address.path, address.build_id) }.flat_map do |library, own|
        frames = symbolizer.frames(library, own.map(&:offset))
        own.map { |address| [address, frames.fetch(address.offset)] } #: Array[[ReportData::Address, NativeFrame]]
      end.to_h
    end

    def branches_in(rows)
      row = rows.max_by(&:count) || rows.fetch(0)
      pairs = @frames.fetch_values(*row.addresses).each_slice(2).select { |pair| pair.size == 2 }
      pairs.reverse.map { |pair| NativeCall::Branch.new(from: pair.fetch(1), to: pair.fetch(0)) }
    end

    # Ruby code that stalls only now and then keeps the time for which no native sample stands.
    def covered(row)
      @held ||= @data.profile.group_by { |one| key_of(one) }.transform_values { |rows| rows.sum(&:held) }
      held = @held.fetch(key_of(row))
      (row.kind == :ruby && held.positive?) ? [Rational(stacks_of(row).sum(&:time), held), 1r].min : 1r
    end

    def divide(row, shares)
      return [row] if shares.empty?

      covered = covered(row)
      total = shares.sum(&:last)
      seen = 0
      parts = shares.map { |stack, count| part(row, stack, covered * Rational(seen, total), covered * Rational(seen += count, total)) }
      [*parts, part(row, row.site.stack, covered, 1r)].select { |one| one.held.positive? || one.caused.positive? }
    end

    def part(row, stack, from, to)
      share = ->(time) { (time * to).floor - (time * from).floor } #: ^(Integer) -> Integer
      row.with(site: row.site.with(stack:), caused: share.call(row.caused), held: share.call(row.held))
    end

    def facts(key) = @data.processes.map { |process| process.metadata[key] }.uniq

    def nothing_recorded
      refusal = facts(:native).grep(String).first
      return "No native stacks were recorded: #{refusal}." if refusal
      return "No call kept the GVL for long enough to get a native sample." if facts(:native).include?(true)

      "This trace has no native stacks. Record with `native: true`, or `gvl-tracing run --native`."
    end

    def no_libdw
      "libdw was not installed for the recording, so its stacks have only their innermost frame." if facts(:libdw).include?(false)
    end

    def no_branches = facts(:branches).grep(String).map { |reason| "Branches were not recorded: #{reason}." }

    def folded
      "The report reached its limit on native stacks, and leaves out those that came later." if @data.folded.include?(:native)
    end
  end
end
