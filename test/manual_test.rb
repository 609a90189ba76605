# frozen_string_literal: true

require_relative "test_helper"

class ManualTest < GvlTest
  PAGES = Dir["#{ROOT}/{*,docs/*,examples/*/README}.md"].freeze

  def test_every_link_leads_to_a_file_and_a_heading
    links = PAGES.flat_map { |page| prose(page).scan(/\]\((?!https?:)([^)]+)\)/).map { |(link)| [page, link] } }

    refute_empty links
    assert_empty(links.reject { |page, link| leads_somewhere?(page, link) })
  end

  def test_the_readme_lists_every_page
    readme = prose("#{ROOT}/README.md")

    assert_empty(Dir.glob("docs/*.md", base: ROOT).reject { |page| readme.include?("](#{page})") })
  end

  private

  def prose(page) = File.read(page, encoding: "UTF-8").gsub(/^```.*?^```$/m, "")

  def leads_somewhere?(page, link)
    name, anchor = link.split("#", 2)
    target = name.empty? ? page : File.expand_path(name, File.dirname(page))
    File.exist?(target) && (anchor.nil? || anchors(target).include?(anchor))
  end

  # As GitHub makes them.
  def anchors(page) = prose(page).scan(/^#+ (.+)/).map { |(heading)| heading.downcase.delete("^a-z0-9_ -").tr(" ", "-") }
end
