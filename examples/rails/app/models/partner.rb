# frozen_string_literal: true

require "net/http"

# A slow service that the shop calls over HTTP. `bin/load --fault` runs it.
module Partner
  def self.get(path)
    Net::HTTP.start("127.0.0.1", ENV.fetch("SHOP_PARTNER_PORT"), nil) { |http| http.get(path).body }
  end
end
