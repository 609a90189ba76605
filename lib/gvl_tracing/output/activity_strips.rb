# frozen_string_literal: true

module GvlTracing
  # Draws a thread's life as one line of characters.
  class ActivityStrips
    COLUMNS = 48
    # A state gets a character only where it took this much of the time.
    VISIBLE_SHARE = 0.1

    Glyph = Struct.new(:character, :style, :meaning)
    GLYPHS = {
      running: Glyph.new("█", :blue, "holds the GVL"),
      wants_gvl: Glyph.new("░", :red, "waits for it"),
      gc: Glyph.new("G", :yellow, "GC"),
      idle: Glyph.new("·", :dim, "I/O, lock or sleep"),
      unknown: Glyph.new("?", :dim, "unknown")
    }.freeze

    def initialize(palette)
      @palette = palette
      @drawn = %i[running wants_gvl]
    end

    def draw(strip)
      return " " * COLUMNS unless strip

      states_of(strip).chunk_while { |a, b| a == b }.map { |run| paint(run.first, run.size) }.join
    end

    # The line above the strips.
    def axis(range)
      left = Units.time(range.begin)
      @palette.paint(left + Units.time(range.end).rjust(COLUMNS - left.size), :dim)
    end

    # Explains what has been drawn so far.
    def legend = (GLYPHS.keys & @drawn).map { |state| "#{paint(state, 1)} #{GLYPHS.fetch(state).meaning}" }.join("   ")

    private

    def paint(state, count)
      return " " * count unless state

      @drawn |= [state]
      glyph = GLYPHS.fetch(state)
      @palette.paint(glyph.character * count, glyph.style)
    end

    # Showing each column's main state would draw a thread that runs a third of the time as never running. So each
    # state's share of a column is carried forward, and the state with the most unshown share gets the column.
    def states_of(strip)
      unshown = Hash.new(0.0)
      Array.new(COLUMNS) do |column|
        times = GLYPHS.keys.to_h { |state| [state, time_in(strip.public_send(state), column)] }
        total = times.values.sum.to_f
        next if total.zero?

        visible = times.select { |_, time| time >= VISIBLE_SHARE * total }
        visible.each { |state, time| unshown[state] += time.fdiv(visible.values.sum) }
        visible.keys.max_by { |state| unshown[state] }.tap { |state| unshown[state] -= 1 }
      end
    end

    # A bucket that straddles two columns is shared between them.
    def time_in(buckets, column)
      from = column * buckets.size
      to = from + buckets.size
      (from / COLUMNS...to.ceildiv(COLUMNS)).sum do |index|
        buckets.fetch(index) * ([to, (index + 1) * COLUMNS].min - [from, index * COLUMNS].max)
      end
    end
  end
end
