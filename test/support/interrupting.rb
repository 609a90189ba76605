# frozen_string_literal: true

# For scenarios: interrupts a call at seeded moments, and counts the interrupts that did not come out of it.
#
# A TracePoint picks the moment among the call's returns, which is where Ruby checks for interrupts.
class Interrupting
  class Deadline < StandardError
  end

  # One of each kind that the gem, or Ruby on its behalf, rescues somewhere.
  ERRORS = [Deadline, Interrupt, NotImplementedError, TypeError, ArgumentError, ThreadError, StopIteration, EncodingError,
    GvlTracing::Error, Errno::EEXIST, Errno::EACCES, Errno::ENXIO, Errno::ECANCELED, Errno::ETIMEDOUT, Errno::EPERM].freeze
  RETURNS = %i[return b_return c_return].freeze

  def initialize(seed)
    @random = Random.new(seed)
    trap(:USR1) { raise @error }
  end

  # Returns how each lost interrupt was sent, and where.
  def lost_in(count, &call)
    @kept = recordings
    moments = Array.new(2) { count_returns(&call) }.last
    lost = []
    sent = 0
    while sent < count
      arrived = attempt(@random.rand(1..moments), &call)
      sent += 1 if @sent_at
      lost << "#{@sent_at}: #{arrived.inspect}" if @sent_at && !arrived.equal?(@error)
      stop_leftovers
    end
    lost.uniq
  end

  private

  def count_returns(&call)
    count = 0
    TracePoint.new(*RETURNS) { count += 1 }.enable(target_thread: Thread.current, &call)
    count
  end

  # Returns what came out of the call.
  def attempt(moment, &call)
    @error = ERRORS.sample(random: @random).new
    @sent_at = nil
    way = %i[from_itself from_another_thread from_a_trap].sample(random: @random)
    point = TracePoint.new(*RETURNS) do |event|
      next if event.method_id == :backtrace # `raise` reports this call without making it, or checking for interrupts.
      next unless (moment -= 1).zero?

      @sent_at = "#{@error.class} #{way} after #{event.method_id} at #{event.path}:#{event.lineno}"
      point.disable
      TracePoint.allow_reentry { send(way) }
    end
    point.enable(target_thread: Thread.current, &call)
    nil
  rescue Exception => error # standard:disable Lint/RescueException
    error
  end

  def from_itself = Thread.current.raise(@error)

  def from_another_thread = Thread.new(Thread.current) { |target| target.raise(@error) }.join

  def from_a_trap = Process.kill(:USR1, Process.pid)

  # An interrupt between a call and the use of its handle leaves the caller nothing to stop.
  def stop_leftovers
    GvlTracing.disable_probes
    (recordings - @kept).each(&:stop)
    Dir.glob("{out,dump}.json") { |file| File.delete(file) } # A file system may flush a file that is replaced.
  end

  def recordings = GvlTracing.const_get(:Lifecycle).participants
end
