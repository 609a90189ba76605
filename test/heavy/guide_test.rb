# frozen_string_literal: true

require "test_helper"
require "support/rails_app"

# Runs the commands of docs/guide.md, as they are written there, in a copy of the example.
class GuideTest < GvlTest
  # Each command, with the output that the page shows for it.
  STEPS = File.read("#{ROOT}/docs/guide.md", encoding: "UTF-8").scan(/^\$ (.+)\n((?:(?!\$ |```).*\n)*)/)

  # What the guide's text says of each output. None of it depends on the machine's speed.
  CLAIMS = [
    [%r{^/products +150 requests}, %r{^/shipments +40 requests}],
    [/^Verdict: requests or jobs are held up waiting for a free thread/, /meanwhile\n.* caused +ShipmentsController#index +\d+% in I\/O/],
    [/^ProductsController#index took.*\n.*\n.* waiting for a free thread\n.* ShipmentsController#index kept the threads busy/],
    [/^Use ([4-9]|\d\d) threads: p99/, /^ +5 +1 +100 ms +[\d.]+ m?s /],
    [%r{^/products +150 requests}, %r{^/shipments +40 requests}],
    [/^ +ProductsController#index .*\n(?: {10}.*\n)* +queued .* significant: better/]
  ].freeze

  def test_the_page_shows_what_it_claims
    assert_claims STEPS.map(&:last)
  end

  def test_the_commands_lead_to_a_verified_fix
    app = RailsApp.new(scratch)

    assert_claims(STEPS.map { |command, _| app.run("sh", "-c", command) })
  end

  private

  def assert_claims(outputs)
    assert_equal CLAIMS.size, outputs.size
    CLAIMS.zip(outputs) { |claims, output| claims.each { |claim| assert_match claim, output } }
  end
end
