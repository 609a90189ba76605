# Alerts on the metrics of GvlTracing.metrics; see docs/metrics.md. Copy this file into Prometheus's rule_files.
#
# The rate of a counter of waiting is the mean number of threads that wait, in all of an instance's processes.
groups:
  - name: gvl-timeline
    rules:
      - alert: RubyGvlContended
        expr: |
          sum without (span) (rate(gvl_tracing_gvl_wait_seconds_total[5m])) > 0.5
            > rate(gvl_tracing_gvl_held_seconds_total[5m])
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Threads on {{ $labels.instance }} spend longer waiting for the GVL than running.
          description: gvl_tracing_gvl_caused_seconds_total names the holders. Make those faster, or use fewer threads and more processes.

      - alert: RubyGvlStalled
        expr: rate(gvl_tracing_gvl_caused_seconds_total{kind=~"c_call|blocked"}[5m]) > 0.1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.span }} keeps the GVL in calls that stop every other thread on {{ $labels.instance }}."
          description: A flight recorder's dump, or gvl-tracing top, names the line.

      - alert: RubyLockContended
        expr: sum without (span) (rate(gvl_tracing_lock_wait_seconds_total[5m])) > 0.5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Threads on {{ $labels.instance }} wait for the {{ $labels.lock }}.
          description: gvl_tracing_lock_caused_seconds_total names the holders. Move slow work out of the lock.

      # A pool of the right size has no waiting at all, so this one does not wait for it to last.
      - alert: RubyPoolExhausted
        expr: sum without (span) (increase(gvl_tracing_pool_wait_seconds_total[5m])) > 10
        labels:
          severity: warning
        annotations:
          summary: Threads on {{ $labels.instance }} wait for a connection of the {{ $labels.pool }}.
          description: gvl_tracing_pool_caused_seconds_total names who has the connections. Return them sooner, or enlarge the pool.

      # Seconds for each request or job. Raise it for jobs that are meant to queue.
      - alert: RubyNoFreeThread
        expr: |
          sum without (span) (rate(gvl_tracing_queue_caused_seconds_total[5m]))
            / rate(gvl_tracing_served_total[5m]) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Requests or jobs on {{ $labels.instance }} queue because all threads are busy.
          description: gvl_tracing_queue_caused_seconds_total names what occupies the threads.

      - alert: RubyGvlEventsLost
        expr: increase(gvl_tracing_lost_events_total[15m]) > 0
        labels:
          severity: info
        annotations:
          summary: The recorder on {{ $labels.instance }} has dropped events.
          description: The other gvl_tracing metrics are too low for that time.
