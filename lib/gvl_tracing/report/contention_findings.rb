# frozen_string_literal: true

require_relative "../prediction/recommendation"
require_relative "../support/units"
require_relative "naming"

module GvlTracing
  # The words and the advice for waiting on anything but the GVL. Each method gives a finding's kind, parts and advice.
  class ContentionFindings
    RARELY_USED = 0.5 # Of the time for which connections were kept.
    STUCK = 0.5 # Of the time for which the threads were occupied.

    LOCK_ADVICE = {
      io: "Move that I/O out of the lock: fetch first, and lock only to store the result.",
      sleep: "Do not sleep with the lock held. A ConditionVariable lets go of it while it waits.",
      gvl: "The holder was itself waiting for the GVL. Cure that first, or let the threads share less.",
      lock: "The holder was itself waiting for another lock. Do not nest them.",
      pool: "The holder was itself waiting for a connection. Check it out before locking."
    }.freeze

    def initialize(data, evidence, bottlenecks)
      @data, @evidence, @bottlenecks = data, evidence, bottlenecks
      @naming = Naming.new(data)
    end

    def for(contention)
      case contention.kind
      when :threads then [:no_free_thread, no_free_thread(contention), thread_advice(contention)]
      when :event_loop then [:event_loop, event_loop(contention), loop_advice]
      when :pool then [:pool, pool(contention), pool_advice(contention.holders.first)]
      else [:lock, lock(contention), lock_advice(contention)]
      end
    end

    # As `for`, for a lock or a pool, but only with the sentence that names its holder.
    def for_culprit(contention)
      return [:pool, pool_holder(contention), pool_advice(contention.holders.first)] if contention.kind == :pool

      [:lock, lock_holder(contention), lock_advice(contention)]
    end

    private

    def waited(contention, what)
      victim = contention.waiters.first&.span
      opening = ["Threads waited #{Units.time(contention.waited)} for #{what}", Naming::Name.new(contention.name, :location)]
      victim ? [*opening, ", most of all in span ", *@naming.quoted(victim), ". "] : [*opening, ". "]
    end

    def worst_holder(contention, holder)
      place = @naming.place(holder.site, holder.span)
      thread = holder.thread
      place = [*place, place.empty? ? "thread " : " on thread ", *@naming.quoted(@naming.thread(thread))] if thread
      ["#{Units.percent(holder.caused, contention.waited)} of that was caused by ", *(place.empty? ? ["other code"] : place)]
    end

    def doing(holder)
      holder.main_part&.then { |part| "#{Naming::PARTS.fetch(part)} for #{Units.percent(holder.share_of(part), 1)} of the time" }
    end

    def lock(contention) = [*waited(contention, (contention.kind == :require) ? "another thread's " : "the "), *lock_holder(contention)]

    def lock_holder(contention)
      holder = contention.holders.first or return ["Its holder is not known, since the hold outlasted the waits or this report."]
      meanwhile = ", which was #{doing(holder)} that they waited" if holder.main_part
      [*worst_holder(contention, holder), "#{meanwhile}."]
    end

    def lock_advice(contention)
      holder = contention.holders.first or return "A later report names the holder once it lets go. If it never does, look for a deadlock."
      return "Load that code before the threads start, as Rails' eager loading does." if contention.kind == :require

      LOCK_ADVICE.fetch(holder.main_part, "Do less while holding the lock, or give each key or thread a lock of its own.")
    end

    def pool(contention) = [*waited(contention, "a connection from the "), *pool_holder(contention)]

    def pool_holder(contention)
      holder = contention.holders.first or return ["Its connections were taken before the recording began."]
      use = holder.share_used&.then { |share| ", which ran statements for #{Units.percent(share, 1)} of the time that it had one" }
      use ||= ", which was #{doing(holder)} that it had one" if holder.main_part
      [*worst_holder(contention, holder), "#{use}."]
    end

    def pool_advice(holder)
      share = holder&.share_used or return "Keep connections for less time, or give the pool as many as there are threads."
      return "Make those statements faster. A pool as large as the number of threads ends this wait, if the database can take it." if share >= RARELY_USED

      "The connections were mostly idle. Give them back before other slow work, as `with_connection` does, " \
        "or make the pool as large as the number of threads."
    end

    def no_free_thread(contention)
      busy = "#{["All", @bottlenecks.server_threads, "threads"].compact.join(" ")} were busy " \
        "#{Units.percent(@bottlenecks.all_busy_share, 1)} of the time"
      holder = contention.holders.first or return ["#{busy}. How long requests or jobs queued for one is not known."]

      ["#{busy}, and requests or jobs queued for #{Units.time(contention.caused)} meanwhile. ",
        "#{Units.percent(holder.caused, contention.caused)} of that was behind span ", *@naming.quoted(holder.span.to_s), "."]
    end

    def thread_advice(contention)
      part = %i[pool lock gvl].max_by { |candidate| contention.share_behind(candidate) } || :gvl
      if %i[pool lock gvl].sum { |one| contention.share_behind(one) } * contention.waited > STUCK * contention.caused
        "Those threads were mostly #{Naming::WAITS.fetch(part)}, so more of them would only wait too. Cure that first."
      elsif @evidence.saturated?
        "The GVL is busy too, so more threads would gain little. Run more processes, or make that span faster."
      elsif @data.prediction&.then { |prediction| !Recommendation.new(prediction).more_threads_help? }
        "More threads would gain little. Run more processes, or make that span faster."
      else
        "Run more threads, with pools to match, or more processes; or make that span faster."
      end
    end

    def event_loop(contention)
      culprit = contention.holders.fetch(0).then { |holder| @naming.place(holder.site, holder.span) }
      opening = "Code blocked the event loop for #{Units.time(contention.caused)}, in which no other fiber could run."
      culprit.empty? ? [opening] : [opening, " The worst is ", *culprit, "."]
    end

    def loop_advice = "Move that work to another process, or divide it and let other fibers run in between, as with `sleep 0`."
  end
end
