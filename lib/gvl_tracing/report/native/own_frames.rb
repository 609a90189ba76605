# frozen_string_literal: true

module GvlTracing
  # Cuts native stacks down to the part that the Ruby stack does not stand for: all inside the innermost frame of the
  # interpreter, or of a JIT.
  class OwnFrames
    # `whole` tells whether that frame was found.
    Part = Data.define(:row, :addresses, :whole)

    INTERPRETER = /\A(vm_exec_core|vm_exec|rb_vm_exec)\z/
    DISPATCH = /\A(vm_sendish|vm_call\w*|(ractor_safe_)?call_cfunc_\w+|rb_vm_(opt_)?send\w*)\z/
    INTERRUPT_CHECK = "rb_threadptr_execute_interrupts"

    def initialize(symbolizer)
      @symbolizer = symbolizer
      @symbols = {}
    end

    # A Part for each row that counts. One that was taken only nearby does if it entered native code by the same function
    # as an anchor of its site, and is not in a check for interrupts, where the gem takes its own samples.
    def of(rows)
      anchors, parts = rows.map { |row| part(row) }.partition { |one| one.row.role == :anchor }
      entries = anchors.filter_map { |one| entry(one) }.to_set
      parts.select do |one|
        one.row.role == :stack || (entry(one)&.then { |found| entries.include?(found) } && !checks_interrupts?(one))
      end
    end

    private

    def part(row)
      all = row.addresses
      ruby = all.index { |address| address.build_id.empty? || INTERPRETER.match?(symbol(address)) }
      own = ruby ? all.first(ruby).reverse.drop_while { |address| DISPATCH.match?(symbol(address)) }.reverse : all
      Part.new(row:, addresses: own.empty? ? all.first(1) : own, whole: !ruby.nil?)
    end

    # The rows of one data share their Sites.
    def entry(part)
      function = symbol(part.addresses.fetch(-1))
      [part.row.site.object_id, function] if part.whole && !function.empty?
    end

    def checks_interrupts?(part) = part.addresses.any? { |address| symbol(address) == INTERRUPT_CHECK }

    # Empty if it has none.
    def symbol(address)
      @symbols[address] ||= Symbolizer.plain(@symbolizer.library(address.path, address.build_id).symbol_at(address.offset)&.text || "")
    end
  end
end
