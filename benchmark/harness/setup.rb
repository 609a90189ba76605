# frozen_string_literal: true

require "digest"
require "etc"
require "fileutils"
require "open3"
require "rbconfig"
require_relative "contenders"

module Bench
  # Builds or installs what the contenders need, and tells a trial where to find it.
  class Setup
    Error = Class.new(StandardError)

    # Compiled code belongs to the very Ruby that built it.
    RUBY_KEY = "#{RUBY_VERSION}-#{Digest::SHA256.hexdigest(RbConfig.ruby)[0, 8]}".freeze
    EXTENSIONS = File.join(CHECKOUT, "tmp/benchmark", RUBY_KEY)

    # Not in a bundle with our gem, which would contend with one of them for `require "gvl-tracing"`.
    PEERS = File.join(ENV.fetch("XDG_CACHE_HOME") { File.join(Dir.home, ".cache") }, "gvl-timeline/peers", RUBY_KEY)

    def initialize(names)
      @contenders = CONTENDERS.slice(*names)
      @obstacles = {}
    end

    def prepare
      build_ours if @contenders.values.any? { |contender| contender <= Ours }
      build_extension("floor") if @contenders.values.any? { |contender| contender <= FloorHook }
      build_extension("probe_loop") if RUBY_PLATFORM.include?("linux") && @contenders.values.any? { |contender| contender <= DormantProbe }
      @contenders.each { |name, contender| install(name, contender.peer) if contender.peer }
    end

    # Why this contender could not be had, or nil if it is ready.
    def obstacle(name) = @obstacles[name]

    def ruby_options(name)
      folders = ["#{EXTENSIONS}/floor", "#{EXTENSIONS}/probe_loop"]
      folders << File.join(CHECKOUT, "lib") if @contenders.fetch(name) <= Ours
      folders.flat_map { |folder| ["-I", folder] }
    end

    # Bundler's variables are cleared, in case this was started under `bundle exec`.
    def environment
      {"GEM_HOME" => PEERS, "GEM_PATH" => PEERS, "RUBYOPT" => nil, "RUBYLIB" => nil, "BUNDLER_SETUP" => nil}
    end

    def label(name) = [name, *version(@contenders.fetch(name).peer)].join(" ")

    # The folder from which a peer's files are required.
    def library(name) = @contenders.fetch(name).peer.then { |peer| File.join(PEERS, "gems", "#{peer}-#{version(peer)}", "lib") }

    def machine = "#{RUBY_DESCRIPTION} on #{processor}, #{Etc.nprocessors} cores"

    private

    def build_ours
      warn "Building the extension..."
      run File.join(CHECKOUT, "bin/rake"), "compile"
    end

    def build_extension(name)
      folder = File.join(EXTENSIONS, name)
      FileUtils.mkdir_p(folder)
      run RbConfig.ruby, File.join(CHECKOUT, "benchmark", name, "extconf.rb"), chdir: folder
      run "make", chdir: folder
    end

    # A peer that cannot be had is left out, and the tables say so.
    def install(name, peer)
      return if version(peer)

      warn "Installing #{peer} into #{PEERS}..."
      run RbConfig.ruby, "-S", "gem", "install", "--no-document", "--install-dir", PEERS, peer
    rescue Error => error
      warn error.message
      @obstacles[name] = "it could not be installed"
    end

    def version(peer)
      return unless peer

      specifications = Dir.glob("#{peer}-[0-9]*.gemspec", base: File.join(PEERS, "specifications"))
      specifications.map { |file| Gem::Version.new(File.basename(file, ".gemspec").delete_prefix("#{peer}-")) }.max
    end

    def processor
      model = File.read("/proc/cpuinfo")[/^model name\s*: (.+)/, 1] if File.exist?("/proc/cpuinfo")
      model || Etc.uname.fetch(:machine)
    end

    def run(*command, **options)
      output, status = Open3.capture2e(*command, **options)
      raise Error, "`#{command.join(" ")}` failed:\n#{output}" unless status.success?
    end
  end
end
