# frozen_string_literal: true

require "test_helper"
require_relative "../support/hog_among_users"
require_relative "../support/other_gems"

# The real pools of Active Record and of the connection_pool gem. Nothing is set up for them.
class PoolsTest < GvlTest
  include HogAmongUsers

  ACTIVE_RECORD = <<~RUBY.chomp
    require "active_record"
    ActiveRecord::Base.establish_connection(adapter: "sqlite3", database: "shop.db", pool: 2)
    POOL = ActiveRecord::Base.connection_pool.tap { |pool| Array.new(2) { pool.checkout }.each { _1.execute("SELECT 1") && pool.checkin(_1) } }
  RUBY

  def test_the_hog_of_the_gems_pool_gets_its_share
    lock = assert_hog_gets_its_share('require "connection_pool"; POOL = ConnectionPool.new(size: 2) { Object.new }',
      "POOL.with { POOL.with { block.call } }", flags:)

    assert_equal ["pool", "ConnectionPool at scenario.rb:1", "pool", nil], [*lock.values_at(:kind, :name), lock[:finding][:kind], lock[:holders].first[:used_ms]]
  end

  def test_the_hog_of_active_records_pool_gets_its_share_and_is_seen_not_to_use_it
    lock = assert_hog_gets_its_share(ACTIVE_RECORD, 'POOL.with_connection { _1.execute("SELECT 1") && block.call }', flags:)
    hog = lock[:holders].find { _1[:span] == "hog" }

    assert_equal 'Active Record pool "primary"', lock[:name]
    assert_includes 0.001..(0.3 * hog[:held_ms]), hog[:used_ms]
    assert_includes lock[:finding][:advice], "mostly idle"
  end

  def test_a_library_that_is_loaded_during_the_recording_is_followed_and_a_first_lease_gets_its_line
    run = scenario(<<~RUBY, flags:)
      report = GvlTracing.measure do
        require "connection_pool"
        pool = ConnectionPool.new(size: 1, timeout: 0.05) { Object.new }
        got = Queue.new
        hog = Thread.new { GvlTracing.span("hog") { pool.with { got << true && sleep(0.5) } } }
        got.pop
        note error: (pool.with {} rescue $!.class.name)
        hog.join
      end
      note lock: report.to_h[:locks].first
    RUBY

    assert_equal "ConnectionPool::TimeoutError", run[:error]
    assert_equal ["hog", "scenario.rb:5"], run[:lock][:holders].first.values_at(:span, :location)
    assert_in_delta 0, run[:lock][:unattributed_ms], 0.01
  end

  def test_a_connection_that_another_thread_checks_in_ends_its_lease
    run = scenario(<<~RUBY, flags:)
      #{ACTIVE_RECORD}
      report = GvlTracing.measure do
        handed, done = Queue.new, Queue.new
        borrower = Thread.new { GvlTracing.span("borrower") { handed << POOL.checkout && done.pop } }
        POOL.remove(handed.pop)
        kept = GvlTracing.span("keeper") { Array.new(2) { POOL.checkout } }
        Thread.new { POOL.checkout(0.1) rescue nil }.join
        kept.each { POOL.checkin(_1) }
        done << true && borrower.join
      end
      note lock: report.to_h[:locks].first
    RUBY

    assert_equal [nil], run[:lock][:holders].map { _1[:span] }.uniq
    assert_in_delta 0, run[:lock][:unattributed_ms], 0.01
  end

  def test_a_frozen_pool_works_and_each_timeout_is_a_wait
    run = scenario(<<~RUBY, flags:)
      require "connection_pool"
      pool = ConnectionPool.new(size: 1, timeout: 0.03) { Object.new }.freeze
      report = GvlTracing.measure { pool.with { Thread.new { 4.times { GvlTracing.span("late") { pool.with {} rescue nil } } }.join } }
      note lock: report.to_h[:locks].first
    RUBY

    assert_equal 4, run[:lock][:count]
  end

  private

  def flags = OtherGems.flags("pools")
end
