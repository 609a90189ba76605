# frozen_string_literal: true

module GvlTracing
  # One native stack with its names, and how often it was sampled under one Ruby stack. `frames` are innermost first,
  # and are those of real calls: each has its inlined frames. `whole` tells whether they reach the Ruby stack.
  NativeStack = Data.define(:site, :kind, :frames, :whole, :count, :time)

  class NativeStack
    INTERPRETER = /\A(vm_exec_core|vm_exec|rb_vm_exec)\z/
    DISPATCH = /\A(vm_sendish|vm_call\w*|(ractor_safe_)?call_cfunc_\w+|rb_vm_(opt_)?send\w*)\z/
    OMITTED = ReportData::Frame.new(method_name: "(frames omitted)", path: "<omitted>", line: 0)

    # The Ruby stack stands for all from the innermost interpreter frame, or a JIT's, outwards.
    def self.of(row, frames)
      ruby = frames.index { |frame| frame.library.build_id.empty? || frame.method_name.match?(INTERPRETER) }
      own = frames.first(ruby || frames.size).reverse.drop_while { |frame| ruby && frame.method_name.match?(DISPATCH) }.reverse
      new(site: row.site, kind: row.kind, frames: own.empty? ? frames.first(1) : own, whole: !ruby.nil?, count: row.count, time: row.time)
    end

    def with_inlines = frames.flat_map { |frame| [*frame.inlines, frame] }

    # The Ruby stack running on into this one, innermost first. The kernel's frame of a blocked call stays innermost.
    def joined
      kernel, ruby = site.stack.partition { |frame| frame.path == "<kernel>" }
      [*kernel, *with_inlines, *(whole ? [] : [OMITTED]), *ruby]
    end
  end
end
