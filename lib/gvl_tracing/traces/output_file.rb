# frozen_string_literal: true

module GvlTracing
  # A file that a command makes. It appears whole or not at all, and never in place of an input.
  module OutputFile
    STANDARD_STREAM = "-"

    class << self
      # Yields a binary IO, and returns the block's value. Standard output ("-"), a device and a pipe are written
      # directly, since they cannot be replaced.
      def write(path, inputs: [], &)
        path = File.path(path)
        refuse_inputs(path, inputs)
        return to_standard_output(&) if path == STANDARD_STREAM
        return File.open(path, "wb", &) if File.exist?(path) && !File.file?(path)
        raise Error, "#{path} is a trace that is being written; name another file" if TraceFile.being_written?(path)

        replace(path, &)
      end

      # As `write`, but what goes to a name that ends in .gz is compressed.
      def write_trace(path, inputs: [])
        write(path, inputs:) { |io| path.end_with?(".gz") ? gzip(io) { |gzipped| yield gzipped } : yield(io) }
      end

      private

      def gzip(io)
        require "zlib"
        gzipped = Zlib::GzipWriter.new(io, Zlib::BEST_SPEED, Zlib::DEFAULT_STRATEGY)
        yield gzipped
      ensure
        gzipped&.finish
      end

      def refuse_inputs(path, inputs)
        output = (path == STANDARD_STREAM) ? $stdout : path
        return unless output.is_a?(String) || output.is_a?(IO)
        return unless File.file?(output)

        input = inputs.find { |name| File.identical?((name == STANDARD_STREAM) ? $stdin : name, output) }
        raise Error, "#{input} is an input, so it cannot be the output too; name another file" if input
      end

      def to_standard_output
        result = yield $stdout.binmode
        $stdout.flush
        result
      end

      def replace(path)
        target = File.realdirpath(path) # A symbolic link keeps pointing to the file.
        draft = File.join(File.dirname(target), ".gvl-tracing-#{Random.urandom(8).unpack1("H*")}.tmp")
        file = File.new(draft, File::WRONLY | File::CREAT | File::EXCL)
        file.binmode
        keep_permissions(file, target) if File.exist?(target)
        result = yield file
        file.close
        File.rename(draft, target)
        result
      rescue SystemCallError => error
        raise if file && !error.message.b.include?(draft.to_s.b) # It is about some other file.

        raise SystemCallError.new(path, error.errno)
      ensure
        discard(file) if file
      end

      def keep_permissions(file, target)
        raise Errno::EACCES, file.path unless File.writable?(target)

        file.chmod(File.stat(target).mode & 0o777)
      end

      def discard(file)
        File.unlink(file.path) if File.exist?(file.path)
        file.close
      rescue SystemCallError
        nil # Closing flushes, and so fails again for the reason that is already being raised.
      end
    end
  end
end
