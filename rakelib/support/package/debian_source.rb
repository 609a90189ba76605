# frozen_string_literal: true

require "tmpdir"
require_relative "../build"

module Package
  # Gets source packages from the archives that this machine's apt uses. It keeps lists of its own, so it needs no root.
  module DebianSource
    DIR = File.join(Build::ROOT, "tmp/package/sources")

    class << self
      # Returns the folder of the package's source, with the distribution's patches applied.
      def unpack(name)
        folder = "#{DIR}/#{name}"
        download(name, folder) unless File.directory?(folder)
        folder
      end

      private

      def download(name, folder)
        FileUtils.mkdir_p(DIR)
        Dir.mktmpdir(name, DIR) do |dir|
          FileUtils.mkdir_p("#{dir}/lists/partial")
          File.write("#{dir}/sources.list", archives.map { |archive| "deb-src #{archive} main\n" }.join)
          apt = ["apt-get", "-oDir::Etc::SourceList=#{dir}/sources.list", "-oDir::Etc::SourceParts=-",
            "-oDir::State::Lists=#{dir}/lists", "-oDir::Cache=#{dir}"]
          Build.quietly(*apt, "update", "--error-on=any")
          Build.quietly(*apt, "source", "--only-source", name, chdir: dir)
          File.rename(Dir["#{dir}/#{name}-*/"].fetch(0), folder)
        end
      end

      # Each is an address and a suite. Those with security updates are among them.
      def archives
        found = %w[Debian Ubuntu].flat_map do |origin|
          Build.quietly("apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE)", "Origin: #{origin}", "Component: main").lines(chomp: true)
        end
        found.any? ? found.uniq : abort("apt knows no archive of Debian or Ubuntu: run `apt-get update` first.")
      rescue Errno::ENOENT
        abort "Precompiled gems are built on Debian or Ubuntu, which supply jansson's source. `bin/package source` works anywhere."
      end
    end
  end
end
