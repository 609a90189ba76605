# frozen_string_literal: true

# The example needs no setting up: its first boot makes the database.
Rails.application.config.after_initialize do
  FileUtils.mkdir_p(Rails.root.join("tmp"))
  File.open(Rails.root.join("tmp/database.lock"), "w") do |lock|
    lock.flock(File::LOCK_EX) # Puma's workers may boot side by side.
    next if Product.table_exists?

    ActiveRecord::Migration.suppress_messages { load Rails.root.join("db/schema.rb") }
    Product.reset_column_information
    20.times { |number| Product.create!(name: "Product #{number}", price: 100 + number) }
  end
ensure
  Product.connection_pool.release_connection # Or the main thread would keep one of the pool's connections for good.
end
