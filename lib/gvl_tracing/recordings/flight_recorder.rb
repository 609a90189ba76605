# frozen_string_literal: true

require_relative "../runtime/error_log"
require_relative "flight_recorder/delivery"

module GvlTracing
  # Keeps the recent past in memory, and writes it as a trace on demand or when a limit is passed.
  class FlightRecorder < Recording
    # What {GvlTracing.flight_recorder} returns.
    class Handle < Handle
      # Writes the window as it is now. The file appears whole or not at all.
      #
      # @param path [String, Pathname, nil] by default a new file in the recorder's folder; `.gz` compresses
      # @return [String] the file's absolute path
      # @raise [Error] if the recorder has been stopped
      # @raise [SystemCallError] if the file could not be written
      def dump(path = nil) = @activity.dump(path)
    end

    # A flight recorder's limits, checked.
    class Options
      TRIGGERS = %i[wait hold span lock pool].freeze
      LONGEST = 365 * 24 * 3600

      class << self
        # From text such as "hold=250ms,max_files=5". `source` says where that came from, for an error.
        def parse(text, source)
          options = text.b.split(",").to_h { |pair| parse_pair(pair, source) }
          new(**options.except(*TRIGGERS), dump_on: options.slice(*TRIGGERS))
        end

        private

        def parse_pair(text, source)
          name, _, value = text.partition("=").map(&:strip)
          number = case name
          when "window", "cooldown", *TRIGGERS.map(&:name) then Parse.seconds(value.to_s)&.to_f
          when "max_bytes" then Parse.bytes(value.to_s)
          when "max_files" then Integer(value.to_s, 10, exception: false)
          end
          return [name.to_s.to_sym, number] if number

          raise ArgumentError, "#{source} cannot hold #{text.strip.inspect}; its options are as in " \
            "wait=1,hold=250ms,span=5,lock=1,pool=1,window=30,cooldown=60,max_bytes=16M,max_files=20"
        end
      end

      def initialize(window: 30, max_bytes: 16 * 1024 * 1024, max_files: 20, cooldown: 60, dump_on: {})
        @window = Check.seconds(:window, window, 0.001..LONGEST)
        @max_bytes = Check.integer(:max_bytes, max_bytes, 4096..1024**4)
        @max_files = Check.integer(:max_files, max_files, 1..10_000)
        @cooldown = Check.seconds(:cooldown, cooldown, 0..LONGEST)
        has_only_triggers = dump_on.is_a?(Hash) && (dump_on.keys - TRIGGERS).empty?
        Check.refuse(:dump_on, dump_on, "a Hash with any of wait:, hold:, span:, lock: and pool:") unless has_only_triggers
        @limits = TRIGGERS.to_h { |name| [name, limit(name, dump_on[name])] }
      end

      def to_native = {window: @window, max_bytes: @max_bytes, max_files: @max_files, cooldown: @cooldown, **@limits}

      private

      def limit(name, seconds) = seconds.nil? ? 0 : Check.seconds(:"dump_on[:#{name}]", seconds, 0.000001..LONGEST)
    end

    # Checks the places that dumps go to. Each method returns an absolute path, or raises.
    module Paths
      class << self
        # Only a write tells: permissions say nothing of a read-only mount, and root passes them all.
        def writable_folder(dir)
          folder = absolute(dir, "the flight recorder's folder")
          begin
            make_folder(folder)
            probe = File.join(folder, ".gvl-#{Process.pid}-#{Clock.nanoseconds}.partial")
            File.open(probe, File::WRONLY | File::CREAT | File::EXCL) { File.delete(probe) }
            folder
          rescue Own[SystemCallError] => error
            raise SystemCallError.new("the flight recorder cannot write into #{folder}", error.errno)
          end
        end

        # A dump is renamed into place, which would put an end to a link, a pipe or a device.
        def replaceable_file(path)
          file = File.realdirpath(absolute(path, "a dump's path"))
          raise Errno::EISDIR, file if File.directory?(file)
          is_special = File.exist?(file) && !File.file?(file)
          raise ArgumentError, "a dump needs a regular file, and #{file} is none" if is_special
          raise Errno::EBUSY, "#{file} is a trace that is being written" if TraceFile.being_written?(file)

          file
        end

        private

        def absolute(path, role)
          name = File.path(path)
          name.empty? ? raise(Errno::ENOENT, "#{role} is empty") : File.absolute_path(name)
        rescue Own[TypeError]
          raise TypeError, "#{role} must be a String or a Pathname, not #{path.inspect}"
        end

        # FileUtils is a default gem, and loading it here could clash with the version that a bundle asks for.
        def make_folder(folder)
          return if File.exist?(folder)

          make_folder(File.dirname(folder))
          Dir.mkdir(folder)
        rescue Own[Errno::EEXIST]
          nil # Another worker was quicker.
        end
      end
    end

    # `log_inode` is standard error's, or nil to log nothing.
    def initialize(dir, options, signals: true, native: false, branches: false, log_inode: ErrorLog.inode, callback: nil)
      super(Recorder::Settings.new(signals:, native:, branches:))
      @options, @log_inode, @callback = options, log_inode, callback
      @delivery = nil
      @folder = Paths.writable_folder(dir)
    end

    def dump(path)
      Recorder.check_ractor
      Lifecycle.detect_fork
      file = path && Paths.replaceable_file(path)
      sink = @sink or raise Error, "the flight recorder has been stopped"
      request = while_progressing(sink) { request_dump(sink, file) }
      outcome = while_progressing(sink) { request.outcome }
      outcome[:error].zero? ? outcome[:path] : raise(SystemCallError.new(outcome[:path], outcome[:error]))
    rescue Own[Errno::ECANCELED]
      raise Error, "the flight recorder has been stopped"
    end

    private

    def description = "the flight recorder"

    def open_sink
      log_inode = @log_inode&.then { |inode| ErrorLog.inode_to_check(inode) }
      Native::FlightRecorder.open(@folder, {**Metadata.trace_header, **@options.to_native, log_inode:, queues: !@callback.nil?})
    end

    def attached(sink)
      callback = @callback or return
      @delivery = Delivery.new(sink, callback).start
    end

    def detached(sink, ending)
      @sink = nil
      await_last_dump(sink)
      @delivery&.finish unless ending == :abrupt
    end

    def restart(forked)
      @delivery&.finish
      attach
    end

    # Detaching begins the dump that a trigger has left pending.
    def await_last_dump(sink)
      while_progressing(sink) { !sink.tap(&:wait_a_moment).writing? } if sink.writing?
    rescue Own[Errno::ETIMEDOUT] => error
      Warnings.say "the flight recorder's last dump is missing: #{error.message}"
    end

    # Nil if another dump is in the way.
    def request_dump(sink, path)
      request = Interrupts.deferred { sink.request_dump(path)&.tap { sink.checkpoint } }
      sleep 0.01 unless request
      request
    end

    # Repeats the block until it returns something. A large dump may take its time, but not a stuck one.
    def while_progressing(sink)
      progress = sink.progress
      deadline = next_deadline
      overdue = false
      until (result = yield)
        if progress != sink.progress
          progress = sink.progress
          deadline = next_deadline
        elsif overdue
          raise Errno::ETIMEDOUT, "nothing could be written for #{Native::Sink::DEADLINE} s"
        end
        overdue = Clock.seconds > deadline
      end
      result
    end

    def next_deadline = Clock.seconds + Native::Sink::DEADLINE
  end
end
