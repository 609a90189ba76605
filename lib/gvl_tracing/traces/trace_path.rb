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
  private_constant :TracePath
end
