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
    #
    # The lock's holder waits for its own GVL after each system call, which can add up to seconds. So no one waits for
    # the lock: a writer that finds it taken leaves a *part*, a file for the next holder to add. The totals name the
    # parts that they include, in case that holder is killed before it has deleted them.
    class Store
      READING = :gvl_tracing_metrics_reading
      READING_SECONDS = 1

      Reading = Data.define(:store, :at, :amounts)

      # Without `dir`, the processes that serve the same `address` share a folder that only their user can enter.
      def initialize(dir, address)
        if dir
          @folder = File.expand_path(dir)
        elsif address
          parent = @parent = SocketFolder.new
          @folder = File.join(parent.path, "metrics-#{address.ip_address}-#{address.ip_port}")
        else
          raise ArgumentError, "metrics without a port need `dir:`, a folder that the application's processes share"
        end
        @unwritten = Totals.new
        @forks = Lifecycle.forks
      end

      def path(name) = File.join(@folder, name)

      # It is repeated before each write, since something may clean the temporary files.
      def prepare
        @parent&.prepare
        FileUtils.mkdir_p(@folder)
        raise Errno::EACCES, @folder unless File.writable?(@folder)
      end

      # For one thread of each process. What cannot be written now is kept for the next call, but not by a forked child.
      def add(batch)
        @unwritten = Totals.new unless @forks == Lifecycle.forks
        @forks = Lifecycle.forks
        written = false
        Guard.protect("writing the metrics") { write([@unwritten.to_h, *batch]) { written = true } }
        @unwritten = written ? Totals.new : sum(@unwritten, batch)
      end

      # For any thread. A scrape asks for each counter in turn, and each reading of the file waits for the GVL several
      # times. So one reading serves every counter once.
      def amounts_of(counter)
        reading = Thread.current[READING] #: Reading?
        amounts = reading.amounts.delete(counter.name) if reading && reading.store == self && Clock.seconds - reading.at < READING_SECONDS
        return amounts if amounts

        all = (read("totals.json") || Totals.new).to_h
        Thread.current[READING] = Reading.new(store: self, at: Clock.seconds, amounts: all.except(counter.name))
        all.fetch(counter.name)
      end

      private

      def now = Clock.unix_seconds.to_i

      # Yields as soon as the batch is in a file. Closing would not release the lock while a child that was forked
      # meanwhile has the descriptor.
      def write(batch, &written)
        prepare
        File.open(@folder) do |folder|
          next update_totals(batch, &written) if folder.flock(File::LOCK_EX | File::LOCK_NB)

          replace("part-#{Random.urandom(8).unpack1("H*")}.json", sum(Totals.new, batch))
          yield
        ensure
          folder.flock(File::LOCK_UN)
        end
      end

      def update_totals(batch)
        totals = read("totals.json") || start_afresh
        parts = Dir.glob("part-*.json", base: @folder)
        left_by_others = (parts - totals.parts).filter_map { |name| read(name)&.to_h }
        totals.parts = parts
        replace("totals.json", sum(totals, left_by_others + batch))
        yield
        parts.each { |name| File.unlink(path(name)) }
      end

      def sum(totals, batch) = batch.reduce(totals) { |so_far, increments| so_far.add(increments, now) }

      # Nil if the file is damaged.
      def read(name)
        text = File.open(path(name), "rb") { |file| file.read(file.size) } # With the size, it takes one system call.
        Totals.parse(text.to_s.force_encoding(Encoding::UTF_8))
      rescue Own[Errno::ENOENT]
        Totals.new
      end

      def start_afresh
        Warnings.say "#{path("totals.json")} is damaged, so the metrics start from zero"
        Totals.new
      end

      # Unbuffered, or a child that is forked meanwhile would write the buffer again.
      def replace(name, totals)
        draft = path("#{name}.new")
        File.open(draft, "wb") do |file|
          file.sync = true
          file.write(totals.dump)
        end
        File.rename(draft, path(name))
      rescue Own[SystemCallError]
        FileUtils.rm_f(path("#{name}.new"))
        raise
      end
    end
  end
end
