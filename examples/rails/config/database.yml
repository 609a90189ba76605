<%= Rails.env %>:
  adapter: sqlite3
  database: tmp/<%= Rails.env %><%= ENV["TEST_ENV_NUMBER"] %>.sqlite3
  pool: 64
  timeout: 5000
