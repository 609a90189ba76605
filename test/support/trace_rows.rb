# frozen_string_literal: true

require "json"
require "zlib"

# Reads a trace with Ruby's own JSON parser, so that no test trusts the gem's reader to judge its writer.
# It raises unless the file is valid UTF-8 JSON, in time order, with balanced slices. Times are milliseconds.
class TraceRows
  class Malformed < StandardError
  end

  # `args` are those of the B row and the E row together.
  Slice = Struct.new(:name, :from, :to, :args) do
    def ms = to - from

    def reason = args["reason"]
  end

  Track = Struct.new(:pid, :tid, :name, :slices) do
    def of(*states) = slices.select { |slice| states.include?(slice.name) }

    def ms(*states) = of(*states).sum(&:ms)

    def count(*states) = of(*states).size

    def states = slices.map(&:name)

    def reasons(*states) = of(*states).filter_map(&:reason).uniq

    def at(time) = slices.find { |slice| (slice.from...slice.to).cover?(time) }
  end

  attr_reader :rows, :threads

  # `unfinished: true` accepts a file that was cut short.
  def initialize(path, unfinished: false)
    @unfinished = unfinished
    @rows = parse(path.end_with?(".gz") ? inflate(path) : File.binread(path))
    check_order
    @threads = rows.select { |row| row["tid"] && row["pid"] != 0 }.group_by { |row| row.values_at("pid", "tid") }
      .map { |(pid, tid), own| Track.new(pid, tid, name_in(own), slices_in(own)) }
  end

  def metadata = rows.find { |row| row["ph"] == "M" && row["name"] == "gvl_timeline" }.fetch("args")

  # Where in the trace a scenario's `now` falls.
  def time_of(moment) = moment * 1000 - metadata.fetch("origin_monotonic_ns") / 1e6

  def in_category(category) = rows.select { |row| row["cat"] == category }

  def lost_events = in_category("loss").sum { |row| row.dig("args", "count") }

  def ms(*states) = threads.sum { |track| track.ms(*states) }

  def count(*states) = threads.sum { |track| track.count(*states) }

  def names = threads.map(&:name)

  def named(name)
    found = threads.select { |track| track.name == name }
    found.one? ? found.first : raise(Malformed, "#{found.size} threads are called #{name.inspect}: #{names.first(20)}")
  end

  # Each pair of slices in which two of the tracks hold the GVL at once.
  def overlaps(tracks = threads)
    holds = tracks.flat_map { |track| track.of("running", "gc") }.sort_by { |slice| [slice.from, slice.to] }
    holds.each_cons(2).select { |earlier, later| later.from < earlier.to }
  end

  private

  def inflate(path) = @unfinished ? Zlib::Inflate.new(Zlib::MAX_WBITS + 16).inflate(File.binread(path)) : Zlib.gunzip(File.binread(path))

  def parse(bytes)
    bytes = "#{bytes[0, bytes.rindex(",\n") || 1]}]" if @unfinished && !bytes.end_with?("]\n")
    text = bytes.dup.force_encoding("UTF-8")
    text.valid_encoding? ? JSON.parse(text) : raise(Malformed, "not valid UTF-8")
  end

  def check_order
    rows.select { |row| row["ts"] }.each_cons(2) do |earlier, later|
      raise Malformed, "time goes back from #{earlier} to #{later}" if later["ts"] < earlier["ts"]
    end
  end

  def name_in(own) = own.reverse_each.find { |row| row["name"] == "thread_name" }&.dig("args", "name")

  def slices_in(own)
    own.select { |row| %w[B E].include?(row["ph"]) }.each_slice(2).map do |opening, closing|
      closing ||= {"ph" => "E", "ts" => opening["ts"]} if @unfinished
      raise Malformed, "unbalanced: #{opening}, then #{closing}" unless opening["ph"] == "B" && closing&.[]("ph") == "E"

      Slice.new(opening["name"], opening["ts"] / 1000.0, closing["ts"] / 1000.0, {**opening["args"].to_h, **closing["args"].to_h})
    end
  end
end
