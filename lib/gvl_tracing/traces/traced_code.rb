# frozen_string_literal: true

module GvlTracing
  # The files that a report's stacks name: which are the application's, what to call them, and their source.
  class TracedCode
    # `lines` maps line numbers to text. `changed` says that the file was modified after the trace began.
    Excerpt = Data.define(:lines, :line, :changed)

    CONTEXT = 4 # Lines on each side.
    LARGEST_FILE = 2_000_000
    SOURCE_FILE = /\.(?:rb|rake|ru|erb|haml|slim|jbuilder|builder)\z/

    # Source is read only if a `folder` is given.
    def initialize(data, folder: nil)
      @metadata = data.processes.map(&:metadata)
      @roots = @metadata.map { |metadata| metadata.slice(:root, :stdlib, :tracer) }.uniq
      @folder = folder && UTF8.of(File.realpath(folder))
    end

    def with_source? = !@folder.nil?

    def application?(path) = !path.start_with?("<") && @roots.all? { |roots| Native.application_path?(path, roots) }

    # From the application's root, from a gem's own folder, or from the standard library's.
    def short(path)
      in_gem = path[%r{.*/gems/\K.+}m] unless application?(path)
      folder = @roots.flat_map(&:values).grep(String).find { |one| path.start_with?("#{one}/") }
      in_gem || (folder ? path.delete_prefix("#{folder}/") : path)
    end

    # The lines around "app/x.rb:12", or nil. A trace can name any file, and the page is made to be shared, so only Ruby
    # files and templates inside the folder are read.
    def excerpt(location)
      name, _, number = location.rpartition(":")
      path = source_file(name) if number.match?(/\A\d{1,9}\z/)
      return unless path

      line, lines = number.to_i, UTF8.of(File.binread(path)).lines(chomp: true)
      return unless line.between?(1, lines.size)

      shown = [line - CONTEXT, 1].max..[line + CONTEXT, lines.size].min
      Excerpt.new(lines: shown.to_h { |one| [one, lines.fetch(one - 1)] }, line:, changed: changed?(path))
    rescue Own[SystemCallError]
      nil
    end

    private

    def source_file(name)
      folder = @folder
      return if folder.nil? || name.include?("\0")

      path = UTF8.of(File.realpath(name, folder))
      path if path.start_with?(File.join(folder, "")) && path.match?(SOURCE_FILE) && File.file?(path) && File.size(path) <= LARGEST_FILE
    end

    def changed?(path)
      began = @metadata.map { |metadata| metadata[:origin_unix_ns] }.grep(Integer).min
      !began.nil? && File.mtime(path).to_r * 1_000_000_000 > began
    end
  end
end
