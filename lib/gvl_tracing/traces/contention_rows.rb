# frozen_string_literal: true

module GvlTracing
  # Makes Contentions of a native summary's `waits`.
  class ContentionRows
    CLASSES = {mutex: "Mutex", monitor: "Monitor"}.freeze

    # A lock's `place` is the line on which it was first waited for. A pool's is its name.
    def self.title(kind, place)
      return [CLASSES[kind], place].compact.join(" used at ") if CLASSES.key?(kind)

      place || kind.name
    end

    # `spans` are the report's. They say what a span did while it kept a thread busy.
    def initialize(rows, span_names:, sites:, threads:, spans:)
      @rows, @span_names, @sites, @threads = rows, span_names, sites, threads
      @parts_by_span = spans.to_h { |span| [span.name, span.parts] }
    end

    # Worst first.
    def to_a
      contentions = @rows.group_by { |row| [row[:kind], row[:name]] }.values.map { |rows| contention(rows) }
      contentions.sort_by { |contention| [-contention.waited, contention.name] }
    end

    private

    def contention(rows)
      first = rows.fetch(0)
      holding, waiting = rows.partition { |row| row[:holder] }
      holders = by_line(holding).map { |same| holder(same) }.select { |holder| holder.caused.positive? }
      Contention.new(kind: first[:kind], name: self.class.title(first[:kind], first[:name]), holders:,
        waiters: by_line(waiting).map { |same| waiter(same) })
    end

    def by_line(rows)
      lines = rows.group_by { |row| [span_of(row), @sites.fetch(row[:site]).location] }
      lines.sort_by { |key, same| [-same.sum { |row| row[:time] }, key.map(&:to_s)] }.map(&:last)
    end

    def span_of(row) = row[:span]&.then { |id| @span_names.fetch(id) }

    def place(rows)
      heaviest = rows.max_by { |row| row[:time] } || rows.fetch(0)
      {span: span_of(heaviest), site: @sites.fetch(heaviest[:site]), count: rows.sum { |row| row[:count] },
       longest: rows.map { |row| row[:longest] }.max || 0}
    end

    def waiter(rows) = Contention::Waiter.new(**place(rows), waited: rows.sum { |row| row[:time] })

    def holder(rows)
      Contention::Holder.new(**place(rows), caused: rows.sum { |row| row[:time] }, held: rows.sum { |row| row[:held] },
        used: rows.sum { |row| row[:used] }, held_with_known_use: rows.sum { |row| row[:held_with_known_use] },
        doing: doing(rows), thread: thread_of(rows))
    end

    def thread_of(rows)
      id = rows.max_by { |row| row[:time] }&.fetch(:thread)
      @threads.fetch(id) if id&.positive?
    end

    def doing(rows)
      first = rows.fetch(0)
      return @parts_by_span.fetch(span_of(first), {}) if first[:kind] == :threads

      first[:doing].to_h { |part, _| [part, rows.sum { |row| row[:doing].fetch(part) }] }.except(:queue)
    end
  end
end
