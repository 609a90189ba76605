# frozen_string_literal: true

require "net/http"
require_relative "../../examples/rails/script/puma_server"
require_relative "../../test/support/rails_app"

module Bench
  # The example under Puma, and its clients.
  class RailsServer
    CLIENTS = 4

    # With `libraries`, the application runs without this gem, and can require what is in those folders.
    def self.run(libraries: nil)
      Dir.mktmpdir do |folder|
        app = RailsApp.new(folder).configure
        app.write("config.ru", File.read(File.join(__dir__, "config.ru")))
        replace_the_gem(app, libraries) if libraries
        PumaServer.run(root: folder, threads: 5, env: app.env) do |url, pid|
          server = new(URI(url), pid)
          yield(server).tap { server.finish }
        end
      end
    end

    def self.replace_the_gem(app, libraries)
      source = File.read(app.path("config/application.rb"))
      source[/^Bundler\.require.*/] = "$LOAD_PATH.unshift(*#{libraries})"
      app.write("config/application.rb", source)
    end
    private_class_method :replace_the_gem

    attr_reader :pid

    def initialize(uri, pid)
      @clients = Array.new(CLIENTS) { Net::HTTP.start(uri.host, uri.port, nil) }
      @pid = pid
    end

    def switch(recording) = ask("/switch?#{recording}")

    def finish = @clients.each(&:finish)

    # The CPU seconds that the program's threads and the recorder's own used during the block.
    def cpu_times
      before = clocks
      yield
      clocks.zip(before).map { |now, began| now - began }
    end

    def request(count) = @clients.map { |client| Thread.new { (count / CLIENTS).times { ask("/products", client) } } }.each(&:join)

    private

    def clocks = ask("/clocks").split.map { |seconds| Float(seconds) }

    # As if through a proxy, which stamps each request.
    def ask(path, client = @clients.first) = client.get(path, "x-request-start" => Time.now.strftime("t=%s.%6N")).tap(&:value).body
  end
end
