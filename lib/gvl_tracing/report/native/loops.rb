# frozen_string_literal: true

module GvlTracing
  # Finds the loops among one function's instructions, in objdump's text for x86-64 or arm64.
  class Loops
    JUMP = /\A(?:(?:bnd|notrack) )?(?:j\w+|loopn?e?|b|b\.\w+|[ct]bn?z) +(?:\w+, |#\w+, )*(?:0x)?(\h+)(?: <.*)?\z/
    NEVER_GOES_ON = /\A(?:(?:bnd|notrack|repz) )?(?:jmp|ret|ud2|hlt|b|br|brk)(?: |\z)/

    # `texts` go from addresses to instructions, in order.
    def initialize(texts)
      @targets = texts.transform_values { |text| text[JUMP, 1]&.hex }.compact
      @following = texts.keys.each_cons(2).to_h { |pair| [pair.fetch(0), pair.fetch(1)] }
        .reject { |address, _| texts.fetch(address).match?(NEVER_GOES_ON) }
    end

    # The addresses of the shortest loop whose own instructions the block accepts, or nil.
    # A jump back makes a loop only if its target leads to it again: it may also go to code that returns.
    def shortest
      ranges = @targets.filter_map { |address, target| target..address if target <= address }
      ranges.sort_by { |range| [range.size, range.begin] }.find do |range|
        body = reachable(range)
        body.include?(range.end) && yield(body)
      end
    end

    private

    def reachable(range)
      seen = Set.new #: Set[Integer]
      pending = [range.begin]
      while (address = pending.pop)
        pending.concat([@following[address], @targets[address]].compact) if range.cover?(address) && seen.add?(address)
      end
      seen
    end
  end
end
