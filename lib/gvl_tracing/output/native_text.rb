# frozen_string_literal: true

require_relative "terminal/table"

module GvlTracing
  # Lays out a NativeView as one section of the report: its title, and then its lines.
  class NativeText
    FRAME_COLUMNS = {"library" => :word, "where" => :location}.freeze

    def initialize(view, palette, width)
      @view, @palette, @width = view, palette, width
    end

    def lines
      [@palette.paint(Terminal.printable(@view.title), :bold), @palette.paint(@view.summary, :dim), *functions, "", *stack, *branches]
    end

    private

    def functions
      table({"self" => :number, "function" => :name, **FRAME_COLUMNS}, @view.functions.map { |one| [one.share, *cells(one.frame)] })
    end

    def stack
      table({"most sampled stack (#{@view.stack_share})" => :name, **FRAME_COLUMNS}, @view.stack.map { |frame| cells(frame) })
    end

    def cells(frame) = ["#{frame.name}#{" (inlined)" if frame.inlined}", frame.library.to_s, frame.location.to_s]

    def table(columns, rows) = Terminal::Table.new(columns, rows, @palette).lines(within: @width)

    def branches
      rows = @view.repeats.flat_map do |repeat|
        repeat.branches.map.with_index do |(from, to), index|
          [(repeat.times > 1 && index.zero?) ? "#{repeat.times}×" : "", bracket(repeat, index), place(from), "->", place(to)]
        end
      end
      return [] if rows.empty?

      ["", *table({"" => :number, " " => :word, "last branches, oldest first" => :name, "  " => :word, "to" => :name}, rows)]
    end

    def bracket(repeat, index)
      return "" if repeat.branches.one?

      {0 => "┌", repeat.branches.size - 1 => "└"}.fetch(index, "│")
    end

    def place(frame) = [frame.name, frame.location&.sub(%r{.*/}m, "")].compact.join(" ")
  end
end
