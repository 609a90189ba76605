# frozen_string_literal: true

require "test_helper"
require_relative "../lib/gvl_tracing/output/terminal/table"

class TerminalTest < Minitest::Test
  Terminal = GvlTracing.const_get(:Terminal)
  Units = GvlTracing.const_get(:Units)
  SCREEN = Terminal::Palette.new(terminal: true, coloured: false)
  PIECES = ["a", "word ", "é", "e\u0301", "漢", "🙂", "\e[2J", "\n", "\x7f", "\u009b", "\u202e", "\xff", '"', "\\"].freeze

  def test_times_have_three_digits_and_a_unit
    expected = {0 => "0", 999 => "999 ns", 1000 => "1.00 µs", 12_345 => "12.3 µs", 999_600 => "1.00 ms", 99_960_000 => "100 ms",
                1_500_000_000 => "1.50 s", 3_600_000_000_000 => "3,600 s"}
    assert_equal expected, expected.to_h { |nanoseconds, _| [nanoseconds, Units.time(nanoseconds)] }
  end

  def test_what_happened_is_never_rounded_away
    assert_equal ["0%", "<1%", "50%", "0%"], [[0, 9], [1, 1000], [1, 2], [1, 0]].map { |pair| Units.percent(*pair) }
    assert_equal ["", "▏", "██▌", "█████"], [0, 1, 500, 1000].map { |part| Terminal.bar(part, 1000, 5) }
  end

  def test_cuts_names_at_the_end_and_paths_at_the_start
    assert_equal "漢漢…", Terminal.fit("漢漢漢漢", 6)
    assert_equal "…/x.rb:12", Terminal.fit("app/models/x.rb:12", 9, :path)
  end

  def test_any_text_fits_and_is_printable
    each_random_text do |text, columns|
      [Terminal.fit(text, columns), Terminal.fit(text, columns, :path)].each do |line|
        assert_operator Terminal.width(line), :<=, columns
        refute_match(/[\p{Cc}\u202e]/, line)
      end
    end
  end

  def test_a_table_keeps_its_numbers_whole_and_aligned
    each_random_text do |text, _|
      table = Terminal::Table.new({"name" => :name, "count" => :number}, [[text, "1,234,567"], %w[b 2]], SCREEN)
      lines = table.lines(within: 30)
      assert_equal 1, lines.map { |line| Terminal.width(line) }.uniq.size
      assert_operator Terminal.width(lines[1]), :<=, 30
      assert lines[1].end_with?("  1,234,567")
    end
  end

  def test_wrapping_keeps_every_word_whole
    each_random_text do |text, columns|
      lines = Terminal.wrap(text, columns)
      assert_equal Terminal.printable(text).split, lines.flat_map(&:split)
      assert_empty lines.select { |line| line.include?(" ") && Terminal.width(line) > columns }
    end
  end

  def test_a_table_cuts_nothing_in_a_pipe
    row = ["n" * 80, "m" * 80, "#{"p" * 80}.rb:1"]
    table = Terminal::Table.new({"a" => :name, "b" => :path, "c" => :location}, [row], Terminal::Palette.for(nil))
    assert_equal row.join("  "), table.lines(within: 30).last
  end

  def test_a_location_stays_whole_beside_its_row_or_below_it
    rows = [["1", "app/models/reports/quarterly.rb:112", "Reports::Quarterly#totals_by_region"], %w[2 - Array#sort]]
    table = Terminal::Table.new({"n" => :number, "where" => :location, "method" => :path}, rows, SCREEN)
    assert_equal "1  app/models/reports/quarterly.rb:112  …arterly#totals_by_region", table.lines(within: 65)[1]
    assert_equal [["n  method"], ["1  Reports::Quarterly#totals_by_region", "  at app/models/reports/quarterly.rb:112"], ["2  Array#sort"]],
      table.blocks(within: 50)
  end

  def test_the_workers_of_a_pool_keep_their_numbers
    assert_equal ["sidekiq.…or #101", "sidekiq.…or #102"], shortened([101, 102].map { "sidekiq.default/processor ##{_1}" }, 16)
    assert_equal ["puma… 001", "puma… 002"], shortened([1, 2].map { "puma srv tp 00#{_1}" }, 9)
  end

  def test_names_that_differ_only_in_the_middle_show_that_part
    names = %w[Orders Offers].map { "Admin::Reporting::#{_1}ExportsController#index" }
    assert_equal ["Admin…OrdersExports…", "Admin…OffersExports…"], shortened(names, 20)
  end

  def test_different_texts_are_never_shortened_alike
    random = Random.new(Minitest.seed)
    each_random_text do |text, columns|
      texts = Array.new(6) { Terminal.printable(Array.new(3) { text + PIECES.sample(random:) }.join + text) }.uniq
      %i[name path].each { |type| assert_equal texts.size, Terminal::ShortNames.of(texts, columns, type).values.uniq.size }
    end
  end

  def test_json_has_no_control_character_and_means_the_same
    each_random_text do |text, _|
      json = Terminal.json([text.scrub])
      refute_match(/[\p{Cc}\u202e&&[^\n]]/, json)
      assert_equal [text.scrub], JSON.parse(json)
    end
  end

  private

  def shortened(names, within) = Terminal::Table.new({"name" => :name}, names.zip, SCREEN).lines(within:).drop(1)

  def each_random_text
    random = Random.new(Minitest.seed)
    200.times { yield Array.new(random.rand(30)) { PIECES.sample(random:) }.join, random.rand(1..40) }
  end
end
