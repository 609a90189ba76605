# frozen_string_literal: true

# Runs one real culprit beside a victim, as a warm server would, and notes the report. It is loaded by a scenario.
module RealCulprits
  SHORTEST_CALL = 0.022
  TOTAL = 0.8
  MEGABYTE = 1024 * 1024

  # `input` makes the argument of `call` for a size, which grows until the call is long enough.
  Culprit = Struct.new(:method_name, :call, :input, :library, :largest)

  WORDS = ->(size) { Array.new(size) { rand.to_s } }
  RECORDS = ->(size) { Array.new(size) { |id| {"id" => id, "name" => rand.to_s, "price" => rand} } }

  ALL = {
    sort: Culprit.new("Array#sort", "input.sort", WORDS),
    uniq: Culprit.new("Array#uniq", "input.uniq", WORDS),
    json_generate: Culprit.new("JSON.generate", "JSON.generate(input)", RECORDS, "json"),
    json_parse: Culprit.new("JSON.parse", "JSON.parse(input)", ->(size) { JSON.generate(RECORDS.call(size)) }, "json"),
    regexp: Culprit.new("String#match?", 'input.match?(/(\w+) \1 x/)', ->(size) { "some words of text x " * size }),
    gsub: Culprit.new("String#gsub", 'input.gsub("o", "0")', ->(size) { "some words of text " * size }),
    power: Culprit.new("Integer#**", "7**input", ->(size) { 10 * size }),
    marshal: Culprit.new("Marshal.dump", "Marshal.dump(input)", RECORDS),
    digest: Culprit.new("Digest::Class.hexdigest", "Digest::SHA256.hexdigest(input)", ->(size) { "x" * (100 * size) }, "digest/sha2"),
    gc: Culprit.new("GC.start", "GC.start", RECORDS),
    fork: Culprit.new("Kernel#fork", "fork { exit!(0) }", ->(size) { Array.new(size / 100) { "x" * MEGABYTE } }, nil, 120_000),
    sqlite3: Culprit.new("SQLite3::Database#execute", 'begin; input.execute("BEGIN IMMEDIATE"); rescue SQLite3::BusyException; end',
      ->(size) { RealCulprits.locked_database(size / 1000) }, "sqlite3"),
    ffi: Culprit.new("LibC.usleep", "LibC.usleep(input)", ->(size) { size }, "ffi")
  }.freeze

  class << self
    # The call is line 2 of action.rb. Its result goes straight to a trivial method in another file.
    def run(name)
      culprit = ALL.fetch(name)
      require culprit.library if culprit.library
      Object.const_set(:LibC, libc) if name == :ffi
      File.write("presenter.rb", "def present(result) = result.frozen?\n")
      File.write("action.rb", "def action(input)\n  result = #{culprit.call}\n  present(result)\nend\n")
      %w[presenter action].each { |file| require File.expand_path(file) }

      tiny = culprit.input.call(3)
      50.times { perform(tiny) }
      measure(long_input(culprit))
    end

    def locked_database(timeout_ms)
      @writer ||= SQLite3::Database.new("shop.db").tap { |database| database.execute("BEGIN IMMEDIATE") }
      SQLite3::Database.new("shop.db").tap { |database| database.busy_timeout = timeout_ms }
    end

    private

    def libc
      Module.new do
        extend FFI::Library

        ffi_lib FFI::Library::LIBC
        attach_function :usleep, [:uint], :int
      end
    end

    # Returns the call's length in seconds.
    def perform(input) = (timed { GvlTracing.span("hog") { action(input) } } / 1000).tap { Process.waitall }

    def long_input(culprit)
      size = 5000
      loop do
        input = culprit.input.call(size)
        shortest = Array.new(3) { perform(input) }.min
        return input if shortest >= SHORTEST_CALL || size == culprit.largest

        size = [(size * (1.1 * SHORTEST_CALL / shortest).clamp(1.1, 8)).ceil, *culprit.largest].min
      end
    end

    def measure(input)
      victim = Thread.new { loop { sleep 0.0005 } }
      lengths = []
      GC.start
      report = GvlTracing.measure { lengths << sleep(0.003).then { perform(input) } while lengths.sum < TOTAL }
      victim.kill.join
      note blame: report.to_h[:blame], folded: report.export(:folded), shortest: lengths.min, findings: report.to_h[:findings]
    end
  end
end
