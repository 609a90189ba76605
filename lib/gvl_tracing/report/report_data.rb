# frozen_string_literal: true

require_relative "../prediction/recommendation"
require_relative "alert"
require_relative "blame"
require_relative "contention"
require_relative "history"

module GvlTracing
  # All that a report knows, as plain values. Its signature in sig/ gives each field's type and meaning.
  #
  # Every duration is in Integer nanoseconds. An instant counts from the origin of the earliest trace.
  class ReportData
    # Stands for all the spans, threads or keys that came past a limit.
    OTHER = "(other)"

    ProcessRow = Data.define(:pid, :name, :metadata, :began, :ended, :held, :waited, :unattributed, :gc, :number,
      :service)
    Service = Data.define(:served, :without_queue_time, :stamp_problems, :threads, :all_busy, :lock_time)
    Run = Data.define(:began, :ended, :pids)
    ThreadRow = Data.define(:process_number, :pid, :tid, :name, :other_ractor, :waited, :caused, :preemptions,
      :open_wait, :states, :activity_strip, :history)
    Distribution = Data.define(:count, :sum, :min, :avg, :max, :p50, :p99, :histogram)
    ActivityStrip = Data.define(:running, :gc, :wants_gvl, :idle, :unknown)

    SpanRow = Data.define(:name, :count, :raised, :cut, :total, :running, :waited, :caused, :gc, :squares, :longest,
      :most_caused, :stall, :parts, :queued, :queued_count, :latencies)
    Squares = Data.define(:total, :waited, :caused, :queued, :lock_waited)
    Instance = Data.define(:thread, :at, :duration, :caused, :attributes)
    Stall = Data.define(:thread, :at, :duration, :site)

    Frame = Data.define(:method_name, :path, :line)
    Site = Data.define(:method_name, :location, :callee, :noticed_at, :stack)
    Link = Data.define(:trace_id, :span_id)
    ProfileRow = Data.define(:span, :thread, :kind, :site, :link, :at, :caused, :held, :estimated)
    WaitRow = Data.define(:span, :thread, :link, :at, :waited)
    BlameRow = Data.define(:span, :kind, :kinds, :site, :caused, :estimated, :threads)
    Address = Data.define(:path, :build_id, :offset)
    NativeRow = Data.define(:site, :kind, :role, :addresses, :count, :time)
    Group = Data.define(:key, :slices, :rate)

    Slowest = Data.define(:matched, :instances)
    SlowInstance = Data.define(:name, :id, :request, :has_queue_time, :unfinished, :began_earlier, :process_number, :pid,
      :tid, :at, :parts, :causes, :history)
    Cause = Data.define(:part, :lock, :span, :location, :tid, :time)

    class ProcessRow
      def duration = ended - began
    end

    class SpanRow
      def lock_waited = parts.fetch(:lock) + parts.fetch(:pool)
    end

    class Site
      # That a blocked holder slept in, if it is known.
      def system_call = (kernel_word unless %w[blocked descheduled throttled].include?(kernel_word.to_s))

      # Whether a cgroup's quota kept the holder from a CPU.
      def throttled? = kernel_word == "throttled"

      private

      def kernel_word = stack.first&.then { |frame| frame.method_name if frame.path == "<kernel>" }
    end

    NOWHERE = Site.new(method_name: nil, location: nil, callee: nil, noticed_at: nil, stack: [])
    NO_HISTOGRAM = [].freeze
    NO_SLOWEST = Slowest.new(matched: 0, instances: [])

    attr_reader :duration, :complete, :lost, :waited, :unattributed, :held, :gc, :preemptions, :waiting_now, :folded,
      :processes, :threads, :spans, :profile, :waits, :by, :groups, :span_names, :slowest, :alerts, :alerts_left_out,
      :native_rows, :native

    def initialize(duration: 0, complete: true, lost: 0, waited: 0, unattributed: 0, held: 0, gc: 0, preemptions: 0,
      waiting_now: 0, folded: [], processes: [], threads: [], spans: [], profile: [], waits: [], by: [], groups: [],
      span_names: [], contentions: [], slowest: NO_SLOWEST, workload: nil, alerts: [], alerts_left_out: 0, native_rows: [])
      @duration, @complete, @lost = duration, complete, lost
      @waited, @unattributed, @held, @gc, @preemptions = waited, unattributed, held, gc, preemptions
      @waiting_now, @folded = waiting_now, folded
      @processes, @threads, @spans = processes, threads, spans
      @profile, @waits, @by, @groups = profile, waits, by, groups
      @span_names, @contentions, @slowest, @workload = span_names, contentions, slowest, workload
      @alerts, @alerts_left_out = alerts, alerts_left_out
      @native_rows, @native = native_rows, nil
    end

    def with_native(native) = dup.tap { |copy| copy.native = native }

    def profile_with_native = native&.profile || profile

    def locks = @contentions.reject { |contention| %i[threads event_loop].include?(contention.kind) }

    def queue = @contentions.find { |contention| contention.kind == :threads }

    def event_loop = @contentions.find { |contention| contention.kind == :event_loop }

    def locks_recorded? = processes.all? { |process| process.metadata[:locks] == true }

    # Nil unless the steps of requests were collected.
    def server = @server ||= @workload&.then { |workload| Server.new(self, workload) }

    # The sweep of sensible settings, or nil if it would not be sound.
    def prediction
      @prediction ||= server&.then { |recorded| Prediction.new(self, recorded) }
      @prediction unless @prediction&.then { _1.obstacle || _1.machine_matters? }
    end

    def recommendation = @recommendation ||= prediction&.then { |sound| Recommendation.new(sound) }

    def blame = @blame ||= Blame.rank(profile)

    # As if only one kind of hold had caused any waiting.
    def blame_of(kind) = Blame.rank(profile.select { |row| row.kind == kind })

    def runs = @runs ||= Runs.of(processes)

    def recorded = runs.sum { |run| run.ended - run.began }

    def process_of(thread)
      @processes_by_number ||= processes.to_h { |process| [process.number, process] }
      @processes_by_number[thread.process_number] || processes.first
    end

    protected

    attr_writer :native
  end

  # Groups processes into runs: stretches of time in which at least one of them was being recorded.
  module Runs
    def self.of(processes)
      runs = [] #: Array[ReportData::Run]
      processes.sort_by(&:began).each do |process|
        run = ReportData::Run.new(began: process.began, ended: process.ended, pids: [process.pid])
        latest = runs.last
        if latest && run.began <= latest.ended
          ended = [latest.ended, run.ended].max
          runs[-1] = ReportData::Run.new(began: latest.began, ended:, pids: latest.pids | run.pids)
        else
          runs << run
        end
      end
      runs
    end
  end
end
