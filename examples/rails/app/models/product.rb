# frozen_string_literal: true

class Product < ActiveRecord::Base
  scope :named, ->(text) { where("name LIKE ?", "%#{sanitize_sql_like(text)}%") }
end
