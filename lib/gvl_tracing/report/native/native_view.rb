# frozen_string_literal: true

require_relative "../../binaries/native_frame"
require_relative "../../support/units"
require_relative "../naming"

module GvlTracing
  # What a report shows of one NativeCall. As in ReportView, every text is whole and unescaped.
  class NativeView
    # `location` and `library` are nil where they are unknown, and a Ruby frame has no library.
    Frame = Data.define(:name, :location, :library, :inlined)
    Function = Data.define(:share, :frame)
    # `branches` are pairs of Frames, from and to, whose names end with their addresses.
    Repeat = Data.define(:times, :branches)

    FUNCTIONS = 5
    RUBY_FRAMES = 4
    KINDS = {gc: "GC set off by ", blocked: "Blocked in "}.freeze

    attr_reader :call

    def initialize(call, data, top: nil)
      @call, @data, @top = call, data, top
    end

    def title
      place = Naming.new(@data).place(@call.site, nil).map { |part| part.is_a?(String) ? part : part.text }.join
      "#{KINDS.fetch(@call.kind, "Inside ")}#{place.empty? ? "code whose Ruby stack is not known" : place}"
    end

    def summary
      times = {"held the GVL for" => @call.held, "caused waiting of" => @call.caused}.select { |_, time| time.positive? }
      [*times.map { |words, time| "#{words} #{Units.time(time)}" }, Units.counted(@call.count, "native sample")].join(", ")
    end

    # Where the samples were taken, most first.
    def functions
      @call.functions.first(@top || FUNCTIONS).map { |one| Function.new(share: Units.percent(one.count, @call.count), frame: view_of(one.frame)) }
    end

    def stack_share = Units.percent(@call.usual_stack.count, @call.count)

    # The most sampled stack, outermost first: the end of the Ruby stack, and then the native one.
    def stack
      left_out = [@call.site.stack.size - RUBY_FRAMES, 0].max
      @call.usual_stack.joined.reverse.drop(left_out).map { |frame| view_of(frame) }
    end

    # Oldest first. Empty unless branches were recorded.
    def repeats
      @call.repeats.map do |repeat|
        Repeat.new(times: repeat.times, branches: repeat.branches.map { |branch| [end_of(branch.from), end_of(branch.to)] })
      end
    end

    private

    def view_of(frame)
      native = frame if frame.is_a?(NativeFrame)
      library = (frame.path == "<kernel>") ? "kernel" : native&.library&.name
      Frame.new(name: frame.method_name, location: location(frame), library:, inlined: native&.inlined || false)
    end

    def end_of(frame)
      inner = frame.inlines.first || frame
      view_of(inner).then { |view| view.with(name: "#{view.name} [#{frame.address.to_s(16)}]") }
    end

    def location(frame)
      return if frame.path.empty? || %w[<kernel> <omitted> <late>].include?(frame.path)

      root = @data.processes.first&.metadata&.fetch(:root, nil)
      path = root.is_a?(String) ? UTF8.relative(frame.path, root) : frame.path
      frame.line.positive? ? "#{path}:#{frame.line}" : path
    end
  end
end
