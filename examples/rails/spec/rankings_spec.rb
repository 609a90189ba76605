# frozen_string_literal: true

require "spec_helper"

RSpec.describe "The ranking" do
  it "shows the ten best" do
    expect(JSON.parse(get("/ranking").body).size).to eq 10
  end
end
