# For `promtool test rules`. Each series grows by its step every minute.
rule_files:
  - ../../../examples/prometheus/alerts.yml

tests:
  - interval: 1m
    input_series:
      - {series: 'gvl_tracing_gvl_wait_seconds_total{instance="ill",span="a"}', values: 0+30x30}
      - {series: 'gvl_tracing_gvl_wait_seconds_total{instance="ill",span="b"}', values: 0+30x30}
      - {series: 'gvl_tracing_gvl_held_seconds_total{instance="ill"}', values: 0+50x30}
      - {series: 'gvl_tracing_gvl_caused_seconds_total{instance="ill",span="a",kind="c_call"}', values: 0+12x30}
      - {series: 'gvl_tracing_lock_wait_seconds_total{instance="ill",lock="Mutex",span="a"}', values: 0+40x30}
      - {series: 'gvl_tracing_pool_wait_seconds_total{instance="ill",pool="pool",span="a"}', values: 0+4x30}
      - {series: 'gvl_tracing_queue_caused_seconds_total{instance="ill",span="a"}', values: 0+120x30}
      - {series: 'gvl_tracing_served_total{instance="ill"}', values: 0+600x30}
      - {series: 'gvl_tracing_lost_events_total{instance="ill"}', values: 0+1x30}

      # Many workers, with a little of everything.
      - {series: 'gvl_tracing_gvl_wait_seconds_total{instance="busy",span="a"}', values: 0+60x30}
      - {series: 'gvl_tracing_gvl_held_seconds_total{instance="busy"}', values: 0+240x30}
      - {series: 'gvl_tracing_gvl_caused_seconds_total{instance="busy",span="a",kind="ruby"}', values: 0+57x30}
      - {series: 'gvl_tracing_gvl_caused_seconds_total{instance="busy",span="a",kind="c_call"}', values: 0+3x30}
      - {series: 'gvl_tracing_lock_wait_seconds_total{instance="busy",lock="Mutex",span="a"}', values: 0+5x30}
      - {series: 'gvl_tracing_pool_wait_seconds_total{instance="busy",pool="pool",span="a"}', values: 0+1x30}
      - {series: 'gvl_tracing_queue_caused_seconds_total{instance="busy",span="a"}', values: 0+120x30}
      - {series: 'gvl_tracing_served_total{instance="busy"}', values: 0+6000x30}
      - {series: 'gvl_tracing_lost_events_total{instance="busy"}', values: 7+0x30}

      # Hardly any work, so a ratio alone would mislead.
      - {series: 'gvl_tracing_gvl_wait_seconds_total{instance="idle",span="a"}', values: 0+2x30}
      - {series: 'gvl_tracing_gvl_held_seconds_total{instance="idle"}', values: 0+1x30}
      - {series: 'gvl_tracing_queue_caused_seconds_total{instance="idle",span="a"}', values: 9+0x30}
      - {series: 'gvl_tracing_served_total{instance="idle"}', values: 9+0x30}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="RubyGvlContended",instance="ill"}', value: 1}
          - {labels: '{alertname="RubyGvlStalled",instance="ill"}', value: 1}
          - {labels: '{alertname="RubyLockContended",instance="ill"}', value: 1}
          - {labels: '{alertname="RubyPoolExhausted",instance="ill"}', value: 1}
          - {labels: '{alertname="RubyNoFreeThread",instance="ill"}', value: 1}
          - {labels: '{alertname="RubyGvlEventsLost",instance="ill"}', value: 1}
