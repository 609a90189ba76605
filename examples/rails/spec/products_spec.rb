# frozen_string_literal: true

require "spec_helper"

RSpec.describe "Products" do
  it "are listed" do
    expect(get("/products").status).to eq 200
  end

  it "wait for the warehouse without stalling the GVL" do
    expect { Warehouse.stock_of([]) }.not_to stall_gvl(0.05)
  end
end
