# frozen_string_literal: true

module GvlTracing
  class FlightRecorder < Recording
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
          raise ArgumentError, "a dump needs a regular file, and #{file} is none" if File.exist?(file) && !File.file?(file)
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
  end
end
