# frozen_string_literal: true

require "test_helper"
require_relative "../support/native_code"

# Names at report time, and `annotate`: with libraries that are whole, stripped, gone or replaced.
class NativeNamesTest < GvlTest
  include NativeCode

  UNNAMED = /\Adigester\.so\+0x\h+\z/

  def test_a_library_that_is_stripped_replaced_or_gone_gets_no_wrong_name
    FileUtils.cp(NativeCode.library("digester"), library)
    trace = recorded("File.delete(#{library.dump})\nDigester.digest(#{LONG})", library:).path("out.json")
    assert_unnamed trace, /digester.so is missing/
    assert_refuses(/cannot be shown.*is missing/, "annotate", trace)

    NativeCode.compile("#{SOURCES}/digester.c", library, "-O0")
    assert_unnamed trace, /digester.so has changed since the recording/

    NativeCode.tool("strip", NativeCode.library("digester"), "-o", library)
    assert_unnamed trace, /digester.so is stripped/
    assert_match(/\Adigester.so\+0x\h+ in .*\nThe hot loop/m, gvl_tracing("annotate", trace).out)

    id = NativeCode.tool("readelf", "--notes", library)[/Build ID: (\h+)/, 1]
    FileUtils.mkdir_p("#{scratch}/debug/.build-id/#{id[0, 2]}")
    NativeCode.tool("objcopy", "--only-keep-debug", NativeCode.library("digester"), "#{scratch}/debug/.build-id/#{id[0, 2]}/#{id[2..]}.debug")
    assert_includes symbols(call_in(native_report(trace, "--debug-dir", "debug"), "Digester.digest")[:stack]), "scramble"
    assert_match(/call +\h+ <scramble>\n/, gvl_tracing("annotate", trace, "digest_block", "--debug-dir", "debug").out)
  end

  def test_a_library_without_a_build_id_is_known_by_its_code
    NativeCode.compile("#{SOURCES}/digester.c", library, "-Wl,--build-id=none")
    trace = recorded("Digester.digest(#{LONG})", library:).path("out.json")
    assert_includes symbols(call_in(native_report(trace), "Digester.digest")[:stack]), "scramble"

    File.write("#{scratch}/edited.c", File.read("#{SOURCES}/digester.c").sub(">> 29", ">> 28"))
    NativeCode.compile("#{scratch}/edited.c", library, "-Wl,--build-id=none")
    assert_unnamed trace, /has changed since the recording/
  end

  def test_paths_in_a_trace_are_only_read_as_regular_files_and_stay_text
    File.mkfifo("#{scratch}/pipe")
    File.binwrite("#{scratch}/cut.so", File.binread(NativeCode.library("digester"), 200))
    paths = ["#{scratch}/pipe", scratch, "#{scratch}/cut.so", "/dev/null", "|touch ran", "/$(touch ran)", "--help", "/a\0b", "/\e[2J", ""]
    trace = scripted { paths.product(["abcd", "../../x", "crc32:0"]) { |path, id| hold(50, kind: "c_call", native: [[id, path, 16]]) } }
    text = gvl_tracing("report", trace, "--native", "--top", "99").out

    assert_includes text, "pipe+0x10"
    assert_includes text, '\e[2J+0x10'
    refute_match(/[\e\0]/, text)
    refute_path_exists "#{scratch}/ran"
  end

  def test_cpp_and_rust_names_are_demangled_and_a_header_keeps_its_lines
    File.write("#{scratch}/index.h", "namespace shop {\ninline int add(int n) { return n * n + 1; }\n}\n")
    File.write("#{scratch}/index.cc", <<~CPP)
      #include "index.h"
      int (*used)(int) = shop::add;
      int legacy(int n) asm("_ZN6parser5token4next17h0123456789abcdefE");
      int legacy(int n) { return n + 2; }
      int modern(int n) asm("_RNvNtCs1234_6parser5token4peek");
      int modern(int n) { return n + 3; }
    CPP
    NativeCode.compile("#{scratch}/index.cc", library, compiler: "c++")
    id = NativeCode.tool("readelf", "--notes", library)[/Build ID: (\h+)/, 1]
    addresses = NativeCode.tool("nm", library).scan(/^(\h+) [TW] _[ZR]/).map { |(address)| [id, library, address.hex] }
    frames = native_report(scripted { hold(50, kind: "c_call", native: addresses) })[:blame].first[:native]

    assert_equal({"shop::add(int)" => "index.h:2", "parser::token::next" => "index.cc:4", "parser::token::peek" => "index.cc:6"},
      frames.to_h { |frame| [frame[:symbol], "#{File.basename(frame[:file])}:#{frame[:line]}"] })
  end

  def test_annotate_agrees_with_objdump_and_marks_the_hot_loop
    trace = recorded("Digester.digest(#{LONG})").path("out.json")
    {[] => [], ["stir", "--intel"] => ["-Mintel"]}.each do |arguments, syntax|
      text = gvl_tracing("annotate", trace, *arguments).out
      wanted = NativeCode.tool("objdump", "--disassemble=scramble", "--no-show-raw-insn", *syntax, NativeCode.library("digester"))
      assert_equal wanted.scan(/^ +(\h+):\t(.+?) *$/), text.scan(/   (\h+):  (.+)$/)

      hot = text[/^.*┌.*└.*?$/m].lines.drop_while { |line| !line.include?("┌") }
      assert_match(/ j\w+ +#{hot.first[/(\h+):/, 1]} /, hot.last)
      assert_operator hot.sum { |line| line[/[\d.]+%/].to_f }, :>, 90
      assert_match(/digester.c:#{line_of("the hot line")} \(stir\)  return \(bits/, text)
    end
    assert_match(/^ +\d+\.\d% +\h+:  call +\h+ <scramble>$/, gvl_tracing("annotate", trace, "digest_block").out)
    assert_refuses(/has a function absent/, "annotate", trace, "absent")
    assert_match(/nm is not installed; it comes with the package binutils|addr2line is not installed/, native_report(trace, env: {"PATH" => scratch})[:notes].join)
  end

  def test_a_jump_back_to_code_that_returns_is_no_loop
    run = scenario(<<~RUBY)
      require "gvl_tracing/report/native/loops"
      code = {1 => "jmp    4 <f+0x4>", 2 => "xor    %eax,%eax", 3 => "ret", 4 => "dec    %edi", 5 => "js     2 <f+0x2>"}
      note loops: [code, code.merge(6 => "jne    4 <f+0x4>")].map { |texts| GvlTracing.const_get(:Loops).new(texts).shortest { true } }
    RUBY
    assert_equal [nil, 4..6], run[:loops]
  end

  def test_folded_stacks_run_on_into_native_code_and_keep_their_total
    trace = recorded("Digester.digest(#{LONG})").path("out.json")
    with, without = [[], ["--no-native"]].map { |flags| gvl_tracing("export", trace, "-f", "folded", "-o", "-", *flags).out }

    assert_match(/\(\S*scenario.rb:4\);Digester.digest;digest \(\S+\);digest_block \(\S+\);scramble \(\S+digester.c:\d+\)/, with)
    refute_includes without, "scramble"
    assert_equal(*[with, without].map { |text| text.scan(/\d+$/).sum(&:to_i) })
  end

  def test_branches_reach_the_report_with_their_repeats_folded
    pmu = NativeCode.library("fake_pmu")
    run = recorded("FakePMU.spin(#{LONG})", library: pmu, with: "branches: true", env: {"LD_PRELOAD" => pmu})
    repeats = call_in(native_report(run.path("out.json")), "FakePMU.spin")[:branches]
    ends = ->(branch) { branch.values_at(:from, :to).map { |frame| frame.values_at(:symbol, :line) } }
    enter, ping, pong = %w[enter ping pong].map { |name| [name, line_of(name, "fake_pmu.c")] }

    assert_equal [[1, [[enter, ping]]], [3, [[ping, pong], [pong, ping]]]], repeats.map { |repeat| [repeat[:times], repeat[:taken].map(&ends)] }
    assert_match(/^ +3×  ┌  ping \[\h+\] fake_pmu.c:#{ping.last} +->  pong \[\h+\] fake_pmu.c:#{pong.last}\n +└  pong /,
      gvl_tracing("report", run.path("out.json"), "--native").out)
  end

  def test_without_branch_records_it_says_why_and_goes_on_with_stacks
    {Errno::ENOENT => /this CPU has no branch records/, Errno::EACCES => /perf_event_open is forbidden here/}.each do |error, reason|
      env = {"LD_PRELOAD" => NativeCode.library("fake_pmu"), "FAKE_PMU_ERRNO" => error::Errno.to_s, "GVL_TRACING_BRANCHES" => "1"}
      run = recorded("Digester.fold(#{LONG})", with: "", env:)
      report = native_report(run.path("out.json"))

      assert_match(/\Agvl-tracing: branches are not recorded, only native stacks: #{reason}.*\n\z/, run.output)
      assert_match reason, report[:notes].join
      assert_equal %w[fold only_fold], symbols(call_in(report, "Digester.fold")[:stack])
    end
  end

  private

  def library = "#{scratch}/digester.so"

  def assert_unnamed(trace, note)
    report = native_report(trace)
    stack = call_in(report, "Digester.digest")[:stack]
    assert_equal [3, []], [stack.size, symbols(stack).grep_v(UNNAMED)]
    assert_match note, report[:notes].join
  end
end
