# frozen_string_literal: true

module GvlTracing
  # The path that the user gave, and the names of files that follow from it.
  class TracePath
    EXTENSIONS = /(?<=.)(?:\.json)?\.\w+\z|\z/mn

    # `out.json.gz` with the tag 2 is `out.2.json.gz`.
    def self.tagged(name, tag)
      folder, slash, base = name.b.rpartition("/")
      (folder + slash + base.sub(EXTENSIONS) { |extensions| ".#{tag}#{extensions}" }).force_encoding(Encoding::UTF_8)
    end

    # Offers the block `out.json`, `out.2.json`, `out.3.json` and so on. Returns the first name that it accepts.
    def self.first_free(name)
      candidate = name
      number = 1
      candidate = tagged(name, number += 1) until yield(candidate)
      candidate
    end

    # Creates an empty file, and returns its name, which is the first that no file had.
    def self.reserve(name)
      first_free(name) do |candidate|
        File.new(candidate, File::WRONLY | File::CREAT | File::EXCL).close
        true
      rescue Own[Errno::EEXIST]
        false
      end
    end

    # Paths are joined as bytes, since the working directory may be in another encoding than the name. `%p` counts
    # only in the last part, so that any folder can hold a trace.
    def initialize(path)
      given = File.path(path)
      base = (given.empty? || File.absolute_path?(given)) ? "" : File.join(Dir.pwd.b, "")
      folder, slash, @template = given.b.rpartition("/")
      @directory = base + folder + slash
    rescue Own[TypeError]
      raise TypeError, "the trace's path must be a String or a Pathname, not #{path.inspect}"
    end

    def compressed? = @template.end_with?(".gz")

    def has_pid? = @template.include?("%p")

    def own = (@directory + @template.gsub("%p", Process.pid.to_s)).dup.force_encoding(Encoding::UTF_8)

    # `out.json` becomes `out.PID.json`.
    def with_pid = has_pid? ? own : TracePath.tagged(own, Process.pid)
  end

  # Chooses and opens the file that one process writes its trace to, without ever destroying another trace.
  #
  # The writer locks its file. If the file that it wants is locked, or has content that may not be replaced, it takes
  # `NAME.PID.json`, or the first free one of `NAME.PID.2.json` and so on.
  class TraceFile
    # Lists the traces that a process completed as it called `exec`, each as PID:DEVICE:INODE.
    BEFORE_EXEC = Lifecycle::BEFORE_EXEC
    FLAGS = File::WRONLY | File::CREAT | File::NONBLOCK
    REMEMBERED_NAMES = 1000

    # The names with `%p` that this process has written. Any other such file is an earlier process's with the same pid.
    @written = {}

    class << self
      attr_reader :written

      # For GvlTracing.start, which replaces a finished trace.
      def replacing(path) = new(path, path.own, replace: !path.has_pid? || written.key?(path.own))

      # Changes when the file is created or written.
      def version_of(name) = File.file?(name) ? "v#{File.mtime(name).strftime("%s%N")}" : "v"

      def being_written?(name)
        File.file?(name) && File.open(name) { |file| !file.flock(File::LOCK_SH | File::LOCK_NB) }
      rescue Own[SystemCallError]
        false # The file cannot be read, or its file system has no locks.
      end

      # Nil for a device or a pipe, which processes cannot share.
      def for_descendant(path)
        new(path, path.with_pid, quiet: true) if File.file?(path.own) || !File.exist?(path.own)
      end
    end

    attr_reader :name

    # With `quiet`, taking another name is not warned of.
    def initialize(path, name = path.own, replace: false, quiet: false)
      @path = path
      @name = name
      @replace = replace
      @quiet = quiet
    end

    def compressed? = @path.compressed?

    def for_child = TraceFile.for_descendant(@path)

    # After an exec that failed, `out.json` is followed by `out.next.json`. Nil for a device or a pipe.
    def successor = (TraceFile.new(@path, TracePath.tagged(@path.own, "next"), quiet: true) if File.file?(name))

    # Yields a locked descriptor, which the block must duplicate. The caller must defer interrupts.
    def open
      move_aside if completed_before_exec?
      descriptor = claim(name, replace: @replace) || claim_another
      remember_name
      yield descriptor
    ensure
      Native::FileSink.close_descriptor(descriptor) if descriptor
    end

    # The program that takes this process over will ask for the same name.
    def protect_from_next_program
      ENV[BEFORE_EXEC] = [*ENV[BEFORE_EXEC], identity].join(" ") if name == @path.own && File.file?(name)
    end

    private

    # Nil if the file is taken.
    def claim(name, replace: false)
      descriptor = IO.sysopen(name, FLAGS)
      claimed = Native::FileSink.claim(descriptor, replace)
      descriptor if claimed
    rescue Own[Errno::EACCES]
      raise if replace || !File.size?(name)
    ensure
      Native::FileSink.close_descriptor(descriptor) if descriptor && !claimed
    end

    def claim_another
      wanted = name
      descriptor = nil #: Integer?
      @name = TracePath.first_free((wanted == @path.own) ? @path.with_pid : wanted) { |free| descriptor = claim(free) }
      Warnings.say "#{wanted} is taken, so process #{Process.pid} traces into #{name}" unless @quiet
      descriptor or raise
    end

    def remember_name
      return unless @path.has_pid?

      TraceFile.written.clear if TraceFile.written.size >= REMEMBERED_NAMES
      TraceFile.written[name] = true
    end

    def identity = File.stat(name).then { |status| "#{Process.pid}:#{status.dev}:#{status.ino}" }

    def before_exec = ENV.fetch(BEFORE_EXEC, "").b.split

    def completed_before_exec? = ENV.key?(BEFORE_EXEC) && File.file?(name) && before_exec.include?(identity)

    # The name goes to the later program, since the earlier is often only its launcher, such as `bundle exec`.
    def move_aside
      others = before_exec - [identity]
      ENV[BEFORE_EXEC] = others.empty? ? nil : others.join(" ")
      File.rename(File.realpath(name), TracePath.reserve(@path.with_pid))
    end
  end
end
