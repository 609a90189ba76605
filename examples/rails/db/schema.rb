# frozen_string_literal: true

ActiveRecord::Schema.define(version: 0) do
  create_table :products, force: true do |table|
    table.string :name, null: false
    table.integer :price, null: false
  end
end
