# frozen_string_literal: true

module GvlTracing
  module Environment
    # Traces the whole process into the file that GVL_TRACING_OUTPUT names, apart from any GvlTracing.start.
    #
    # Every descendant inherits the variable, so GVL_TRACING_OWNER, as OWNER:OUTPUT, says which process writes the file
    # itself. The others write NAME.PID.json, and say nothing. `gvl-tracing run` cannot know the first Ruby's pid, and
    # gives the file's version instead: a Ruby that still finds that version is the first, and may replace it.
    module Output
      OWNER = "GVL_TRACING_OWNER"

      class << self
        def trace_into(output)
          path = TracePath.new(output)
          owner, owned_output = ENV[OWNER]&.split(":", 2)
          owner = nil unless owned_output&.b == output.b # A descendant has chosen a file of its own.

          if owner.nil? || owner == Process.pid.to_s
            start(TraceFile.new(path))
          elsif owner == TraceFile.version_of(path.own)
            start(TraceFile.new(path, replace: !path.has_pid?, quiet: true))
          else
            return start_in_descendant(path)
          end
          ENV[OWNER] = "#{Process.pid}:#{output}"
        end

        private

        def start(file) = Trace.new(file, Recorder::Settings.new).start

        def start_in_descendant(path)
          file = TraceFile.for_descendant(path)
          start(file) if file
        rescue Own[SystemCallError] => error
          Warnings.say "process #{Process.pid} is not traced: #{error.message}"
        end
      end
    end
  end
end
