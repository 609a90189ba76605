# frozen_string_literal: true

# The fault `pool`: a slow query keeps its connection, and a few at once leave none for the fast route. It needs PostgreSQL.
module Sales
  def self.total
    Product.from("products, pg_sleep(0.5)").sum(:price)
  end
end
