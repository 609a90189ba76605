# frozen_string_literal: true

module GvlTracing
  # The native samples of one Ruby line and method: a C call, a blocked call, or the collections that it set off.
  class NativeCall
    # `frame` is at its most sampled line, and `count` is of the samples taken in it or in what it has inlined.
    Function = Data.define(:frame, :count)
    Branch = Data.define(:from, :to)
    # Consecutive `branches`, which were taken `times` in a row.
    Repeat = Data.define(:branches, :times)

    # `rows` are the parts of the profile that the stacks explain. `branches` are oldest first.
    def initialize(stacks, rows, branches)
      @stacks, @rows, @branches = stacks, rows, branches
    end

    def count = @stacks.sum(&:count)

    def held = @rows.sum(&:held)

    def caused = @rows.sum(&:caused)

    def kind = (usual_stack.kind == :ruby) ? :c_call : usual_stack.kind

    def site = usual_stack.site

    # Most sampled first.
    def functions
      heaviest_first(@stacks) { |stack| identity(stack.frames.fetch(0)) }.map do |stacks|
        usual = heaviest_first(stacks) { |stack| stack.frames.fetch(0).line }.fetch(0)
        Function.new(frame: usual.fetch(0).frames.fetch(0), count: stacks.sum(&:count))
      end
    end

    # The most sampled chain of functions, at its most sampled lines. Its `count` is that of the whole chain.
    def usual_stack
      @usual_stack ||= begin
        chain = heaviest_first(@stacks) { |stack| stack.frames.map { |frame| identity(frame) } }.fetch(0)
        usual = heaviest_first(chain) { |stack| stack.with_inlines.map(&:line) }.fetch(0)
        (usual.max_by(&:count) || usual.fetch(0)).with(count: chain.sum(&:count))
      end
    end

    # The last branches at one moment of the call, oldest first, with each run of repeats folded.
    def repeats
      rest = @branches
      folded = [] #: Array[Repeat]
      until rest.empty?
        folded << (repeat = longest_repeat(rest))
        rest = rest.drop(repeat.branches.size * repeat.times)
      end
      folded
    end

    private

    def identity(frame) = [frame.method_name, frame.library.path]

    def heaviest_first(stacks, &) = stacks.group_by(&).values.sort_by.with_index { |same, index| [-same.sum(&:count), index] }

    # Of the runs at the start, the one that covers the most; of those, the one with the shortest body.
    def longest_repeat(branches)
      runs = (1..branches.size / 2).map do |size|
        body = branches.first(size)
        Repeat.new(branches: body, times: branches.each_slice(size).take_while { |slice| slice == body }.size)
      end
      runs.select { |run| run.times > 1 }.max_by { |run| [run.branches.size * run.times, run.times] } ||
        Repeat.new(branches: branches.first(1), times: 1)
    end
  end
end
