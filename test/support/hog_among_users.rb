# frozen_string_literal: true

# One hog and six light users share something, and time their own holds. Each scenario defines `use { ... }`.
module HogAmongUsers
  CODE = <<~RUBY
    HOLDS, WAITS = [], []

    def timed_use(name, seconds)
      asked = now
      name == "hog" ? use_as_hog { hold(name, asked, seconds) } : use_lightly { hold(name, asked, seconds) }
    end

    def hold(name, asked, seconds)
      WAITS << [asked, (got = now)]
      sleep seconds
      HOLDS << [name, got, now]
    end

    def waiting_during(holds) = holds.sum { |_, from, to| WAITS.sum { |asked, got| [[to, got].min - [from, asked].max, 0].max } }

    def share
      users = [["hog", 0.02], *[["light", 0.001]] * 6]
      live = GvlTracing.start("out.json") do
        GvlTracing.measure do
          deadline = now + 0.8
          users.map do |name, seconds|
            Thread.new { GvlTracing.span(name) { timed_use(name, seconds) } && sleep(0.004) while now < deadline }
          end.each(&:join)
        end
      end
      note truth: waiting_during(HOLDS.select { _1.first == "hog" }) / waiting_during(HOLDS), live: live.to_h,
        file: GvlTracing::Report.load("out.json").to_h
    end
  RUBY

  # `use` is code that takes the block as `&block`. Returns the lock's row.
  def assert_hog_gets_its_share(setup, use, lines: true, **options)
    code = "#{setup}\ndef use_as_hog(&block) = #{use}\ndef use_lightly(&block) = #{use}\n#{CODE}Thread.new { share }.join\nexit!(true)"
    run = scenario(code, **options)
    lock, live = run[:file][:locks].first, run[:live][:locks].first
    caused = lock[:holders].sum { _1[:caused_ms] }
    hogs = lock[:holders].select { _1[:span] == "hog" }

    assert_in_delta run[:truth], hogs.sum { _1[:caused_ms] } / caused, 0.1, lock
    assert_in_delta lock[:waited_ms], caused + lock[:unattributed_ms], 0.001
    assert_operator caused, :>, 0.6 * lock[:waited_ms], lock
    assert_equal "scenario.rb:#{setup.lines.size + 1}", hogs.first[:location] if lines
    assert_equal "scenario.rb:#{setup.lines.size + 2}", lock[:waiters].find { _1[:span] == "light" }[:location]
    assert_equal :sleep, hogs.first[:parts].max_by(&:last).first
    assert_equal lock, live
    lock.merge(finding: run[:file][:findings].first)
  end
end
