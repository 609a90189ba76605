# frozen_string_literal: true

module GvlTracing
  # One native stack with its names, and how often it was sampled under one Ruby stack. `frames` are innermost first,
  # and are those of real calls: each has its inlined frames. `whole` tells whether they reach the Ruby stack.
  NativeStack = Data.define(:site, :kind, :frames, :whole, :count, :time)

  class NativeStack
    OMITTED = ReportData::Frame.new(method_name: "(frames omitted)", path: "<omitted>", line: 0)

    def with_inlines = frames.flat_map { |frame| [*frame.inlines, frame] }

    # The Ruby stack running on into this one, innermost first. The kernel's frame of a blocked call stays innermost.
    def joined
      kernel, ruby = site.stack.partition { |frame| frame.path == "<kernel>" }
      [*kernel, *with_inlines, *(whole ? [] : [OMITTED]), *ruby]
    end
  end
end
