# frozen_string_literal: true

module GvlTracing
  class Report
    # Draws a thread's life as one line of characters.
    class Lanes
      COLUMNS = 48
      # A state gets a character only where it took this much of the time.
      VISIBLE_SHARE = 0.1

      Look = Struct.new(:glyph, :style, :meaning)
      LOOKS = {
        running: Look.new("█", :blue, "holds the GVL"),
        wants_gvl: Look.new("░", :red, "waits for it"),
        gc: Look.new("G", :yellow, "GC"),
        idle: Look.new("·", :dim, "I/O, lock or sleep"),
        unknown: Look.new("?", :dim, "unknown")
      }.freeze

      def initialize(palette)
        @palette = palette
        @drawn = %i[running wants_gvl]
      end

      def draw(lane)
        return " " * COLUMNS unless lane

        states_of(lane).chunk_while { |a, b| a == b }.map { |run| paint(run.first, run.size) }.join
      end

      # Explains what has been drawn so far.
      def legend = LOOKS.filter_map { |state, look| "#{paint(state, 1)} #{look.meaning}" if @drawn.include?(state) }.join("   ")

      private

      def paint(state, count)
        return " " * count unless state

        @drawn |= [state]
        look = LOOKS.fetch(state)
        @palette.paint(look.glyph * count, look.style)
      end

      # Showing each column's main state would draw a thread that runs a third of the time as never running. So a state
      # that loses a column is owed it, and wins a later one.
      def states_of(lane)
        owed = Hash.new(0.0)
        Array.new(COLUMNS) do |column|
          times = LOOKS.keys.to_h { |state| [state, time_in(lane.public_send(state), column)] }
          total = times.values.sum.to_f
          next if total.zero?

          visible = times.select { |_, time| time >= VISIBLE_SHARE * total }
          visible.each { |state, time| owed[state] += time.fdiv(visible.values.sum) }
          visible.keys.max_by { |state| owed[state] }.tap { |state| owed[state] -= 1 }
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
    private_constant :Lanes
  end
end
