# frozen_string_literal: true

module GvlTracing
  module Environment
    # Traces the whole process into the file that GVL_TRACING_OUTPUT names, apart from any GvlTracing.start.
    #
    # Every descendant inherits the variable, so GVL_TRACING_OWNER says which process writes the file itself; the others
    # write NAME.PID.json. `gvl-tracing run` cannot know that pid, and leaves an empty file for the first Ruby to claim.
    module Output
      OWNER = "GVL_TRACING_OWNER"
      UNCLAIMED = "first"

      class << self
        def trace_into(output)
          path = TracePath.new(output)
          trace = Trace.new(path, Recorder::Settings.new)
          owner, owned_output = ENV[OWNER]&.split(":", 2)
          owner = nil unless owned_output&.b == output.b # A descendant has chosen a file of its own.

          if owner.nil? || owner == Process.pid.to_s
            trace.start
          elsif owner != UNCLAIMED || !claim(trace, path.own)
            return trace.continue_in_child
          end
          ENV[OWNER] = "#{Process.pid}:#{output}"
        end

        private

        # The lock lasts as long as the trace's descriptor, and by its end the file is no longer empty.
        def claim(trace, file_name)
          File.open(file_name, File::WRONLY | File::CREAT) do |file|
            trace.start_on(file.fileno) if !file.stat.file? || (file.flock(File::LOCK_EX | File::LOCK_NB) && file.size.zero?)
          end
          trace.writing?
        rescue SystemCallError
          false
        end
      end
    end
  end
end
