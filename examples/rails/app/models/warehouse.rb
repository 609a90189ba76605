# frozen_string_literal: true

# Stands for another service. Like any wait for I/O, this one releases the GVL.
module Warehouse
  def self.stock_of(products)
    sleep 0.002
    products.to_h { |product| [product.id, product.id % 7] }
  end
end
