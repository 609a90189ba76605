# frozen_string_literal: true

require_relative "test_helper"

# Frames are not kept alive, so a new method may get the address of one that was sampled before.
class FrameNamesTest < GvlTest
  # Method N is on line N of the file N.rb. A sample's line is read afresh, whereas its path may come from the cache.
  THROWAWAY = <<~'RUBY'
    def call_throwaway(number, body)
      Object.new.tap { |object| object.instance_eval("def work = (#{body})", "#{number}.rb", number) }.work
    end

    # Only a pause of some length gets a stack. An old array that holds a young object is marked in full.
    BALLAST = Array.new(1_000_000)

    def minor_gc
      BALLAST[0] = Object.new
      GC.start(full_mark: false)
    end
  RUBY

  def test_frames_that_die_young
    assert_true_names 200, "call_throwaway(number, 'minor_gc'); minor_gc"
  end

  def test_frames_that_die_old
    assert_true_names 60, "call_throwaway(number, '5.times { minor_gc }'); GC.start"
  end

  def test_frames_that_are_swept_lazily
    assert_true_names 100, "call_throwaway(number, 'GC.start(immediate_sweep: false)')"
  end

  def test_frames_that_are_moved
    assert_true_names 30, "call_throwaway(number, '4.times { minor_gc }; GC.compact'); GC.compact"
  end

  def test_a_deep_stack_of_old_frames_is_not_named_again_after_minor_collections
    run = traced(<<~'RUBY', "gc: true")
      170.times { |level| eval "def level_#{level}(&) = level_#{level + 1}(&)" }
      def level_170 = yield
      def allocations_less_major_collections
        objects, majors = GC.stat.values_at(:total_allocated_objects, :major_gc_count)
        200.times { GC.start(full_mark: false) }
        GC.stat(:total_allocated_objects) - objects - 1000 * (GC.stat(:major_gc_count) - majors)
      end
      level_0 { 2.times { note allocated: allocations_less_major_collections } }
    RUBY
    assert_includes File.read(run.path("out.json")), "level_170"
    assert_operator run[:allocated], :<, 170
  end

  private

  def assert_true_names(count, code)
    run = traced("#{THROWAWAY}\n(1..#{count}).each { |number| #{code} }", "gc: true")
    rows = JSON.parse(File.read(run.path("out.json")))
    frames, stacks = %w[frame stack].map { |name| rows.filter_map { |row| row["args"] if row["name"] == name } }
    paths = frames.to_h { |frame| frame.values_at("id", "path") }
    places = stacks.flat_map { |stack| stack["frames"].each_slice(2).map { |id, line| [paths[id], line] } }
    throwaways = places.uniq.select { |path, _| path.match?(/\A\d+\.rb\z/) }

    assert_operator throwaways.size, :>=, count / 2
    assert_empty throwaways.reject { |path, line| path == "#{line}.rb" }
  end
end
