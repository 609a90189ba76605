# frozen_string_literal: true

require "fileutils"
require "zlib"

module GvlTracing
  class Suite
    # The files of one run: FRAMEWORK-RUN-PID.json for each process, FRAMEWORK-summary.json and FRAMEWORK-report.html.
    # No part of a name comes from a test.
    class RunFiles
      def initialize(framework)
        @framework = framework
        folder = ENV.fetch("GVL_TRACING_DIR", "")
        @folder = File.expand_path(folder.empty? ? "tmp/gvl_tracing" : folder)
        @began = Clock.unix_seconds

        # parallel_tests starts a process for each group of tests. They share only the file that lists them.
        pid_file = @pid_file = ENV["PARALLEL_PID_FILE"]
        @run = format("%08x", pid_file ? Zlib.crc32(pid_file) : Random.urandom(4).unpack1("L"))
      end

      def summary = File.join(@folder, "#{@framework}-summary.json")

      def page = File.join(@folder, "#{@framework}-report.html")

      def new_trace
        FileUtils.mkdir_p(@folder)
        File.join(@folder, "#{@framework}-#{@run}-#{Process.pid}.json")
      end

      # Yields the run's traces, if it has any and this is the last of its groups to end.
      def conclude
        return unless last_group?

        traces, others = all.partition { |path| File.basename(path).start_with?("#{@framework}-#{@run}-") }
        return if traces.empty?

        yield traces
        FileUtils.rm_f(others.select { |path| superseded?(path) })
      end

      private

      def all
        names = Dir.glob("#{@framework}-*.json", base: @folder).grep(/\A\w+-\h{8}-\d+\.json\z/)
        names.map { |name| File.join(@folder, name) }
      end

      # True for a trace that was finished before this run began.
      def superseded?(path)
        File.mtime(path).to_f < @began && !TraceFile.being_written?(path)
      rescue Own[SystemCallError]
        false
      end

      # Each group adds its pid to a file as it ends. It is the last if that file then lists every living group.
      def last_group?
        return true unless @pid_file

        FileUtils.mkdir_p(@folder)
        File.open(File.join(@folder, "#{@framework}-#{@run}.ended"), "a+") do |list|
          list.flock(File::LOCK_EX)
          living = living_groups
          list.puts Process.pid, Process.ppid # A group's own process may be a script that started this one.
          list.rewind
          last = living.size <= 1 || (living - list.each_line.map(&:to_i)).empty?
          File.delete(list.path) if last
          last
        end
      end

      # parallel_tests rewrites the file in place, so for a moment it is empty.
      def living_groups
        100.times do
          text = File.read(@pid_file.to_s)
          return text.scan(/\d+/).map { |pid| pid.to_s.to_i } if text.include?("]")

          sleep 0.01
        end
        []
      end
    end
  end
end
