# frozen_string_literal: true

require_relative "../support/terminal"

module GvlTracing
  class Report
    # What to call a report's threads and places, for a reader.
    class Naming
      LONGEST_PART = 60

      def initialize(data)
        @with_pid = data.processes.size > 1
        @namesakes = data.threads.map { |thread| [thread.pid, thread.name] }.tally
      end

      # As short as still tells it from the others.
      def thread(row)
        name = row.name.empty? ? "thread #{row.tid}" : row.name.strip
        name += " ##{row.tid}" if !row.name.empty? && @namesakes.fetch([row.pid, row.name], 1) > 1
        (@with_pid && row.pid.positive?) ? "#{row.pid}/#{name}" : name
      end

      # As in `Array#sort at app/x.rb:12 in span "import"`; by its thread when no more is known.
      def culprit(row)
        code = [row.site.method_name, row.site.location].compact.map { |part| Terminal.fit(part, LONGEST_PART, keep: :end) }.join(" at ")
        span = row.span&.then { |name| %(span "#{Terminal.fit(name, LONGEST_PART)}") }
        return [code, span].compact.join(" in ") unless code.empty?

        span || %("#{Terminal.fit(thread(row.threads.fetch(0)), LONGEST_PART)}")
      end

      def frame(frame) = frame.path.empty? ? frame.method_name : "#{frame.method_name} at #{frame.path}#{":#{frame.line}" if frame.line.positive?}"
    end
    private_constant :Naming
  end
end
