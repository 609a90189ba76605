# frozen_string_literal: true

require "sidekiq"
require "socket"
require "tmpdir"
require_relative "../../examples/rails/script/partner_server"
require_relative "../../examples/rails/script/puma_server"

module Bench
  # Each server's `run` traces into `folder`, and yields once it can be sent arrivals. `deliver` waits for no answer.
  class RackServer
    def run(change, folder, &) = serve(change, __dir__, {"GVL_TRACING_OUTPUT" => File.join(folder, "trace.json")}, &)

    # A connection for each request, stamped as by a proxy.
    def deliver(arrival)
      @sockets << TCPSocket.new("127.0.0.1", @port)
      @sockets.last.write("GET #{arrival.route.path}?#{arrival.steps} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n" \
        "x-request-start: t=#{Time.now.strftime("%s.%6N")}\r\n\r\n")
      answers = IO.select(@sockets, nil, nil, 0)&.first
      answers&.each { |socket| receive(socket) }
    end

    def finish
      receive(@sockets.first) while @sockets.any?
    end

    private

    def receive(socket)
      status = socket.readpartial(1 << 20).lines.first
      raise "The server answered #{status}" unless status.start_with?("HTTP/1.1 200")

      @sockets.delete(socket).close
    end

    def serve(change, root, env)
      env = env.merge("RUBY_THREAD_TIMESLICE" => change.timeslice.to_s)
      PumaServer.run(root:, env:, threads: change.threads, workers: (change.workers > 1) ? change.workers : 0) do |url|
        @port, @sockets = url[/\d+\z/].to_i, []
        yield
      end
    end
  end

  class RailsServer < RackServer
    def run(change, folder, &block)
      PartnerServer.run do |port|
        env = {"SHOP_TRACE" => File.join(folder, "trace.json"), "SHOP_PARTNER_PORT" => port.to_s}
        serve(change, File.expand_path("../../examples/rails", __dir__), env, &block)
      end
    end
  end

  class SidekiqServer
    def run(change, folder)
      Dir.mktmpdir do |redis_folder|
        url = "unix://#{redis_folder}/socket"
        running({}, "redis-server", "--port", "0", "--unixsocket", "#{redis_folder}/socket", "--save", "") do
          sleep 0.05 until File.exist?("#{redis_folder}/socket")
          @client = Sidekiq::Client.new(config: Sidekiq::Config.new.tap { _1.redis = {url:} })
          env = {"REDIS_URL" => url, "GVL_TRACING_OUTPUT" => File.join(folder, "trace.json")}
          running(env, "sidekiq", "-r", File.join(__dir__, "jobs.rb"), "-c", change.threads.to_s) { yield }
        end
      end
    end

    def deliver(arrival) = @client.push("class" => arrival.route.span, "args" => [arrival.steps])

    # Sidekiq lets the jobs that are running finish as it stops.
    def finish
      sleep 0.05 while @client.redis_pool.with { |redis| redis.llen("queue:default") }.positive?
    end

    private

    def running(*command)
      pid = spawn(*command, out: File::NULL)
      yield
    ensure
      Process.kill(:TERM, pid) && Process.wait(pid) if pid
    end
  end

  SERVERS = {rack: RackServer, rails: RailsServer, sidekiq: SidekiqServer}.freeze
end
