# frozen_string_literal: true

require_relative "test_helper"
require_relative "support/stalling"

# What a row of blame says about its code.
class BlameRowsTest < GvlTest
  repeat_under_yjit

  # Ruby 3.2 samples every 100 ms, and knows a C call only by its outlasting two such ticks.
  UNIT = (RUBY_VERSION < "3.3") ? 0.4 : 0.15

  STAGE = <<~RUBY
    def beside_a_victim
      victim = Thread.new { loop { sleep 0.0005 } }
      report = GvlTracing.measure { GvlTracing.span("hog") { sleep(0.01) && yield } }
      victim.kill.join
      note report: report.to_h, text: report.to_s, folded: report.export(:folded)
    end
  RUBY

  def test_a_line_is_one_row_with_its_kinds
    run = hog(<<~RUBY, env: {"GVL_TRACING_MONITOR" => "60"})
      def worst = (Hog.keep_gvl(#{1.5 * UNIT}); deadline = cpu_now + #{UNIT}; 20_000.times {} while cpu_now < deadline) # culprit
      def second = Hog.keep_gvl(#{1.8 * UNIT})
      beside_a_victim { worst; sleep 0.002; second }
    RUBY
    row = worst_row(run)

    assert_equal [@culprit, "c_call", "Hog.keep_gvl"], row.values_at(:location, :kind, :method), run[:text]
    assert_equal %i[c_call ruby], row[:kinds].keys.first(2)
    assert_in_delta row[:caused_ms], row[:kinds].values.sum, 0.001
    # On Ruby 3.2, a tick that falls in the reading of the clock is of an unknown kind.
    assert_match(/c_call\+ruby#{"(\\+unknown)?" if RUBY_VERSION < "3.3"} +#{@culprit} +Hog.keep_gvl/, run[:text])
    assert_includes run.output, %(top_kind="c_call" top_location="#{@culprit}" top_method="Hog.keep_gvl") if instance_of?(BlameRowsTest)
  end

  def test_a_deep_stack_keeps_the_applications_line_and_marks_its_cuts
    library = File.join(scratch, "gems/nested-1.0.0/nested.rb")
    FileUtils.mkdir_p(File.dirname(library))
    File.write(library, <<~RUBY)
      def descend(depth, &block) = depth.zero? ? block.call : descend(depth - 1, &block)
      def serialize(depth) = descend(depth) { Hog.keep_gvl(#{UNIT}) }
    RUBY
    {[0, 200] => 0, [0, 3000] => 1, [3000, 0] => 1, [400, 400] => 2}.each do |(outside, inside), cuts|
      run = hog(<<~RUBY)
        require #{library.dump}
        def render = serialize(#{inside}) # culprit
        beside_a_victim { descend(#{outside}) { render } }
      RUBY

      assert_equal [@culprit, "Object#serialize", "Hog.keep_gvl"], worst_row(run).values_at(:location, :callee, :method)
      assert_equal cuts, run[:folded].lines.grep(/Hog.keep_gvl/).first.scan("(frames omitted)").size
    end
  end

  def test_names_in_other_encodings_are_converted
    {"Shift_JIS" => %w[集計 帳票.rb], "Windows-31J" => %w[集計 帳票①.rb], "ISO-8859-1" => %w[größe maß.rb]}.each do |encoding, (name, file)|
      run = hog(<<~RUBY)
        name, file = [#{name.dump}, #{file.dump}].map { |text| text.encode(#{encoding.dump}) }
        eval("def \#{name} = Hog.keep_gvl(#{UNIT})".encode(#{encoding.dump}), binding, file, 1) # culprit
        beside_a_victim { send(name) }
      RUBY

      assert_equal "#{file}:1", worst_row(run)[:location]
      assert_includes run[:folded], "Object##{name}"
    end
  end

  def test_a_fork_is_a_long_call
    run = hog(<<~RUBY)
      HEAP = Array.new(40_000) { "x" * 10_000 }
      def start_worker = fork { exit!(true) } # culprit
      beside_a_victim { 20.times { Process.wait(start_worker) } }
    RUBY
    row = worst_row(run)

    assert_equal [@culprit, "c_call"], row.values_at(:location, :kind), run[:text]
    assert_match(/fork\z/, row[:method])
  end

  def test_an_explicit_collection_has_its_own_advice
    run = hog(<<~RUBY)
      def tidy = GC.start # culprit
      beside_a_victim { 5.times { Hog.slow_down_gc(0.06, 0); tidy; sleep 0.002 } }
    RUBY
    finding = run[:report][:findings].find { _1[:kind] == "gc" }

    assert_includes finding[:message], "GC.start at #{@culprit}"
    assert_includes finding[:advice], "Remove the call"
  end

  private

  # Outside the span, a JIT may compile for long.
  def worst_row(run) = run[:report][:blame].find { _1[:span] == "hog" }

  def hog(code, **)
    code = "#{Stalling.require_hog}\n#{STAGE}#{code}"
    @culprit = "scenario.rb:#{code.lines.index { _1.end_with?("# culprit\n") } + 1}"
    scenario(code, **)
  end
end
