# frozen_string_literal: true

require "json"
require "zlib"
require_relative "support/c_tests"

namespace :test do
  desc "Fuzz the trace reader with libFuzzer under sanitizers; RUNS=n for a longer run"
  task :fuzz do
    dir = "tmp/fuzz"
    corpus = "#{dir}/corpus"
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

    sources = ["test/fuzz/trace_reader_fuzz.c", *CTests::SOURCES]
    flags = %w[-g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -Werror]
    Build.quietly("clang", *flags, *Build.compile_flags, *sources, *Build.link_flags, "-o", "#{dir}/trace_reader")
    options = {runs: ENV.fetch("RUNS", 50_000), seed: ENV.fetch("SEED", 1), max_len: 2048, artifact_prefix: "#{dir}/"}
    puts Build.quietly("#{dir}/trace_reader", *options.map { |name, value| "-#{name}=#{value}" }, corpus).lines.last
  end

  task heavy: :fuzz
end
