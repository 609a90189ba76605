# frozen_string_literal: true

require "json"
require "zlib"
require_relative "support/c_tests"

fuzz = lambda do |name, sources, corpus|
  dir = File.dirname(corpus)
  flags = %w[-g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -Werror]
  Build.quietly("clang", *flags, *Build.compile_flags, "test/fuzz/#{name}_fuzz.c", *sources, *Build.link_flags, "-o", "#{dir}/#{name}")
  options = {runs: ENV.fetch("RUNS", 50_000), seed: ENV.fetch("SEED", 1), max_len: 2048, artifact_prefix: "#{dir}/"}
  puts Build.quietly("#{dir}/#{name}", *options.map { |option, value| "-#{option}=#{value}" }, corpus).lines.last
end

namespace :test do
  desc "Fuzz the trace reader with libFuzzer under sanitizers; RUNS=n for a longer run"
  task :fuzz do
    corpus = "tmp/fuzz/corpus"
    FileUtils.rm_rf(corpus)
    FileUtils.mkdir_p(corpus)

    # Short inputs run far faster, so the corpus is the fixtures a few events at a time, in each form that a file takes.
    pieces = Dir["test/fixtures/*.json"].flat_map { |path| File.readlines(path).grep(/\{/).each_slice(6).map(&:join) }
    pieces.each_with_index do |piece, index|
      events = JSON.parse("[#{piece.strip.chomp(",")}]")
      whole_slices = events.map { |event| (event["ph"] == "B") ? event.merge("ph" => "X", "dur" => 1.5) : event }
      forms = ["[\n#{piece}]", Zlib.gzip("[#{piece}"), JSON.generate(traceEvents: whole_slices)]
      forms.each_with_index { |form, number| File.binwrite("#{corpus}/#{index}-#{number}", form) }
    end

    fuzz.call("trace_reader", CTests.sources, corpus)
  end

  desc "Fuzz the decoder of branch records in the same way"
  task :fuzz_branches do
    corpus = "tmp/fuzz_branches/corpus"
    FileUtils.rm_rf(corpus)
    FileUtils.mkdir_p(corpus)

    # A layout with a call chain and raw data, a ring's tail and length, and one sample of three branches in 128 bytes.
    File.binwrite("#{corpus}/sample", [0xC21, 1 << 17, 0, 128, 9, 0, 128, 7, 1, 7, 4, 3, *1..10].pack("Q4LSSQ*"))
    fuzz.call("branch_records", ["#{Build::SOURCE_DIR}/native/branch_records.c"], corpus)
  end

  task heavy: %i[fuzz fuzz_branches]
end
