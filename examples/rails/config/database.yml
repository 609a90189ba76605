<%= Rails.env %>:
<% if ENV["SHOP_POSTGRES"] %>
  adapter: postgresql
  host: <%= ENV["SHOP_POSTGRES"] %>
  port: 5432
  username: shop
  database: postgres
<% else %>
  adapter: sqlite3
  database: tmp/<%= Rails.env %><%= ENV["TEST_ENV_NUMBER"] %>.sqlite3
  timeout: 5000
<% end %>
  pool: <%= ENV.fetch("SHOP_POOL", 64) %>
