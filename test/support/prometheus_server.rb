# frozen_string_literal: true

require "json"
require "net/http"

# Debian's Prometheus on loopback, with the gem's alert rules and one target, also on loopback.
class PrometheusServer
  RULES = File.expand_path("../../examples/prometheus/alerts.yml", __dir__)

  def self.free_port = TCPServer.open("127.0.0.1", 0) { |server| server.addr[1] }

  def self.run(folder, target_port)
    port, config = free_port, File.join(folder, "prometheus.yml")
    File.write(config, JSON.generate(global: {scrape_interval: "250ms", evaluation_interval: "250ms"}, rule_files: [RULES],
      scrape_configs: [{job_name: "shop", static_configs: [{targets: ["127.0.0.1:#{target_port}"]}]}]))
    pid = spawn("prometheus", "--config.file=#{config}", "--web.listen-address=127.0.0.1:#{port}",
      "--storage.tsdb.path=#{folder}/prometheus", [:out, :err] => File.join(folder, "prometheus.log"))
    yield new(port)
  ensure
    Process.kill(:KILL, pid) && Process.wait(pid) if pid
  end

  def initialize(port)
    @port = port
  end

  # `{labels => value}`, which is empty until Prometheus has started.
  def query(expression)
    response = Net::HTTP.start("127.0.0.1", @port, nil) { |http| http.get("/api/v1/query?#{URI.encode_www_form(query: expression)}") }
    return {} if response.is_a?(Net::HTTPServiceUnavailable)

    JSON.parse(response.body).fetch("data").fetch("result").to_h { |row| [row["metric"], Float(row["value"].last)] }
  rescue Errno::ECONNREFUSED
    {}
  end

  def sum(expression) = query(expression).values.sum
end
