# frozen_string_literal: true

require "test_helper"

class BackendTest < GvlTest
  WORK = <<~RUBY
    named_thread("writer") do
      File.open(File::NULL, "w") { |null| GvlTracing.span("job") { 100.times { null.syswrite("x") } } }
      GC.start
    end.join
  RUBY

  def test_an_unknown_backend_raises_and_lists_the_known_ones
    run = scenario(<<~RUBY, env: {"GVL_TRACING_BACKEND" => "int3"})
      File.write("out.json", "kept")
      note option: (GvlTracing.start("out.json", backend: :int3) rescue $!), variable: (GvlTracing.start("out.json") rescue $!)
    RUBY

    assert_equal ArgumentError.new("backend must be :hook or :jmp, not :int3").inspect, run[:option].inspect
    assert_equal 'GVL_TRACING_BACKEND must be "hook" or "jmp", not "int3"', run[:variable].message
    assert_equal "kept", File.read(run.path("out.json"))
  end

  def test_a_second_sink_shares_the_backend_or_raises
    run = patching(<<~RUBY, env: {"GVL_TRACING_OUTPUT" => "whole.json", "GVL_TRACING_BACKEND" => "jmp"})
      ENV["GVL_TRACING_BACKEND"] = "hook"
      note error: (GvlTracing.start("out.json", backend: :hook) rescue $!)
      GvlTracing.start("out.json") {}
    RUBY

    assert_equal "backend is :hook, but this process is already recording with :jmp", run[:error].message
    assert_equal %w[jmp jmp], [run.trace("whole.json"), run.trace].map { _1.metadata["backend"] }
  end

  def test_only_the_jmp_backend_changes_code_and_only_while_it_records
    run = patching(<<~RUBY)
      GvlTracing.enable_probes
      GvlTracing.start("hook.json") { note hook: OwnCode.changes }
      GvlTracing.start("jmp.json", backend: :jmp) { note jmp: OwnCode.changes }
      note after: OwnCode.changes
    RUBY

    assert_empty run[:hook]
    refute_empty run[:jmp]
    assert_empty run[:after]
    assert_equal %w[hook jmp], %w[hook.json jmp.json].map { run.trace(_1).metadata["backend"] }
  end

  def test_it_is_the_jump_that_records
    run = patching(<<~RUBY)
      GvlTracing.start("out.json", backend: :jmp) do
        GvlTracing.mark("patched")
        GvlTracing.const_get(:Native).set_patch_points(false)
        GvlTracing.mark("put back")
        naps 5
      end
    RUBY

    assert_equal ["patched"], run.trace.in_category("mark").map { _1["name"] }
    assert_equal 0, run.trace.count("sleeping")
  end

  def test_both_backends_give_the_same_trace
    run = patching("%i[hook jmp].each { |backend| GvlTracing.start(\"\#{backend}.json\", backend:) { #{WORK} } }")

    %w[hook.json jmp.json].each { assert_holds_the_work run.trace(_1) }
  end

  def test_a_child_and_its_parent_never_patch_each_other
    run = patching(<<~RUBY)
      Process.wait(fork { GvlTracing.start("child.json", backend: :jmp).then { note(child: OwnCode.changes) }.then { exit! } })
      note idle_parent: OwnCode.changes
      GvlTracing.start("out.json", backend: :jmp, fork: :ignore) do
        Process.wait(fork { naps(2).then { note ignored_child: OwnCode.changes } })
        #{WORK}
      end
    RUBY

    refute_empty run[:child]
    assert_empty run[:idle_parent]
    assert_empty run[:ignored_child]
    assert_holds_the_work run.trace
  end

  def test_a_refusal_falls_back_to_a_flag_with_one_warning
    run = patching(<<~RUBY)
      note(old_kernel: true).then { exit } unless OwnCode.forbid_changes
      2.times { GvlTracing.start("out.json", backend: :jmp) { note(changes: OwnCode.changes).then { #{WORK} } } }
    RUBY
    skip "PR_SET_MDWE needs Linux 6.3" if run[:old_kernel]

    assert_match(/\Agvl-tracing: the jmp backend cannot patch code here \(Operation not permitted\).*flag.*\n\z/, run.output)
    assert_empty run[:changes]
    assert_equal "flag", run.trace.metadata["backend"]
    assert_holds_the_work run.trace
  end

  def test_patch_points_that_cannot_be_put_back_are_harmless
    run = patching(<<~RUBY)
      GvlTracing.enable_probes
      GvlTracing.start("first.json", backend: :jmp, fork: :ignore) do
        note(old_kernel: true).then { exit } unless OwnCode.forbid_changes
        note child: Process.wait2(fork { #{WORK} }).last.success?
      end
      #{WORK}
      note stuck: OwnCode.changes
      GvlTracing.start("out.json") { #{WORK} }
    RUBY
    skip "PR_SET_MDWE needs Linux 6.3" if run[:old_kernel]

    assert run[:child]
    refute_empty run[:stuck]
    assert_holds_the_work run.trace
  end

  private

  def patching(code, env: {})
    needs :probes
    scenario(code, flags: ["-r#{__dir__}/support/own_code"], env: {"GVL_TRACING_BACKEND" => nil, **env})
  end

  def assert_holds_the_work(trace)
    writer = trace.named("writer")
    assert_includes 100..105, writer.count("waiting")
    assert_operator writer.count("gc"), :>=, 1
    assert_equal ["job"], trace.in_category("span").select { _1["ph"] == "b" }.map { _1["name"] }
    assert_empty trace.overlaps
  end
end
