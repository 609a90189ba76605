# frozen_string_literal: true

module GvlTracing
  # The path that the user gave, and the file that each process writes because of it.
  class TracePath
    EXTENSIONS = /(?<=.)(?:\.json)?\.\w+\z|\z/mn

    # Paths are joined as bytes, since the working directory may be in another encoding than the name. `%p` counts
    # only in the last part, so that any folder can hold a trace.
    def initialize(path)
      given = File.path(path)
      base = (given.empty? || File.absolute_path?(given)) ? "" : File.join(Dir.pwd.b, "")
      folder, slash, @template = given.b.rpartition("/")
      @directory = base + folder + slash
    rescue TypeError
      raise TypeError, "the trace's path must be a String or a Pathname, not #{path.inspect}"
    end

    def compressed? = @template.end_with?(".gz")

    def has_pid? = @template.include?("%p")

    def own = resolve(@template)

    # `out.json` becomes `out.PID.json`. Nil for a device or a pipe, which processes cannot share.
    def for_child
      return own if has_pid?

      resolve(@template.sub(EXTENSIONS) { |extensions| ".%p#{extensions}" }) if File.file?(own) || !File.exist?(own)
    end

    # `out.json` is followed by `out.next.json`. Nil for a device or a pipe.
    def after(file_name)
      file_name.b.sub(EXTENSIONS) { |extensions| ".next#{extensions}" }.force_encoding(Encoding::UTF_8) if File.file?(file_name)
    end

    private

    def resolve(template) = (@directory + template.gsub("%p", Process.pid.to_s)).dup.force_encoding(Encoding::UTF_8)
  end
  private_constant :TracePath
end
