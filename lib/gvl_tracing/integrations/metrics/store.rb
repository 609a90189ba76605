# frozen_string_literal: true

require "fileutils"

require_relative "../../remote/socket_folder"
require_relative "totals"

module GvlTracing
  class Metrics
    # The folder in which a cluster keeps its totals. prometheus-client's DirectFileStore would not do: it is a setting
    # of the whole process, adds files for every pid, and cannot bound the labels across processes.
    #
    # A writer locks the folder, and replaces the file by a rename. So an interval is counted wholly or not at all,
    # wherever its process is killed, and readers need no lock.
    class Store
      LOCK_SECONDS = 2
      LOCK_POLL_SECONDS = 0.01

      # Without `dir`, the processes that serve the same `address` share a folder that only their user can enter.
      def initialize(dir, address)
        if dir
          @folder = File.expand_path(dir)
        elsif address
          @parent = SocketFolder.new
          @folder = File.join(@parent.path, "metrics-#{address.ip_address}-#{address.ip_port}")
        else
          raise ArgumentError, "metrics without a port need `dir:`, a folder that the application's processes share"
        end
        @unwritten = Totals.new
        @forks = Lifecycle.forks
        @latest = nil
      end

      def path(name) = File.join(@folder, name)

      # It is repeated before each write, since something may clean the temporary files.
      def prepare
        @parent&.prepare
        FileUtils.mkdir_p(@folder)
        raise Errno::EACCES, @folder unless File.writable?(@folder)
      end

      # For one thread of each process. What cannot be written now is kept for the next call, but not by a forked child.
      def add(increments)
        @unwritten = Totals.new unless @forks == Lifecycle.forks
        @forks = Lifecycle.forks
        now = Clock.unix_seconds.to_i
        Guard.protect("writing the metrics") do
          @unwritten.add(increments, now)
          locked do
            replace((Totals.parse(read) || start_afresh).add(@unwritten.to_h, now))
            @unwritten = Totals.new
          end
        end
      end

      # For any thread. A scrape calls it for each counter, so the latest text is not parsed again.
      def totals
        text, latest = read, @latest
        latest = @latest = [text, Totals.parse(text) || Totals.new] unless latest && latest[0] == text
        latest[1]
      end

      private

      def read
        File.read(path("totals.json"), mode: "rb:UTF-8")
      rescue Own[Errno::ENOENT]
        "{}"
      end

      def start_afresh
        Warnings.say "#{path("totals.json")} is damaged, so the metrics start from zero"
        Totals.new
      end

      # Unbuffered, or a child that is forked meanwhile would write the buffer again.
      def replace(totals)
        File.open(path("totals.new"), "wb") do |file|
          file.sync = true
          file.write(totals.dump)
        end
        File.rename(path("totals.new"), path("totals.json"))
      end

      # The wait is bounded, since the lock's holder may have been stopped. Closing would not release the lock while a
      # child that was forked meanwhile has the descriptor.
      def locked
        prepare
        File.open(@folder) do |folder|
          deadline = Clock.seconds + LOCK_SECONDS
          until folder.flock(File::LOCK_EX | File::LOCK_NB)
            raise Error, "another process has kept #{@folder} locked for #{LOCK_SECONDS} s" if Clock.seconds > deadline

            sleep LOCK_POLL_SECONDS
          end
          yield
        ensure
          folder.flock(File::LOCK_UN)
        end
      end
    end
  end
end
