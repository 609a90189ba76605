# frozen_string_literal: true

require "test_helper"

# A real file system of 2 MB, in a mount namespace of the test's own. It needs root, or sudo without a password.
class FullDiskTest < GvlTest
  AS_ROOT = Process.euid.zero? ? [] : %w[sudo -n]

  # Runs the script beside the folder `small`, and then copies what that holds into the scratch folder.
  def on_small_disk(script)
    File.write(File.join(scratch, "program.rb"), script)
    Dir.mkdir(File.join(scratch, "small"))
    commands = 'mount -t tmpfs -o size=2m tmpfs small && "$0" -I "$1" program.rb && cp -r small/. . && chmod -R a+rwX .'
    output = IO.popen([*AS_ROOT, "unshare", "--mount", "sh", "-c", commands, RbConfig.ruby, Scenario::LIB], chdir: scratch, err: [:child, :out], &:read)
    assert_predicate $?, :success?, output
    output
  end

  def test_a_trace_ends_validly_and_leaves_the_program_room
    output = on_small_disk(<<~RUBY)
      require "gvl-tracing"
      GvlTracing.start("small/out.json") { 30_000.times { GvlTracing.span("step") { Thread.pass } } }
      File.write("small/mine", "x" * 100_000)
    RUBY
    trace = TraceRows.new(File.join(scratch, "out.json"))
    _, warnings = capture_subprocess_io { system(RbConfig.ruby, "#{ROOT}/exe/gvl-tracing", "report", File.join(scratch, "out.json")) }

    assert_match(%r{\Agvl-tracing: \S*small/out\.json ends here, because the disk is nearly full\n\z}, output)
    assert_includes warnings, "the disk was nearly full"
    assert_operator trace.in_category("span").size, :>, 5000
  end

  def test_a_dump_leaves_the_program_room_too
    output = on_small_disk(<<~RUBY)
      require "gvl-tracing"
      flight = GvlTracing.flight_recorder("small/dumps")
      1000.times { GvlTracing.span("step") {} }
      File.write("small/filler", "x" * 1_800_000)
      flight.dump rescue print $!.class
    RUBY

    assert_equal "Errno::ENOSPC", output
  end

  def test_a_program_boots_on_a_full_disk
    output = on_small_disk(<<~RUBY)
      File.write("small/filler", "x" * 3_000_000) rescue nil
      ENV.update("GVL_TRACING_OUTPUT" => "small/out.json", "GVL_TRACING_FLIGHT_RECORDER" => "small/dumps")
      require "gvl-tracing"
      puts "booted"
    RUBY

    assert_includes output, "booted\n"
  end
end
