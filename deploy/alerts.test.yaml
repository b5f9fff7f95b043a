# For `promtool test rules`.
rule_files: [chart/alerts.yaml]
evaluation_interval: 5m
tests:
  - name: a healthy host with a broken tenant raises nothing
    interval: 5m
    input_series:
      - {series: pintle_build_info, values: 1+0x300}
      - {series: 'pintle_shards{lease="pintle", pod="a"}', values: 2+0x300}
      - {series: 'pintle_shards{lease="pintle", pod="b"}', values: 2+0x300}
      - {series: 'pintle_shards_held{lease="pintle", pod="a"}', values: 1+0x300}
      - {series: 'pintle_shards_held{lease="pintle", pod="b"}', values: 1+0x300}
      - {series: pintle_api_troubles, values: 0+0x300}
      - {series: 'pintle_passes_total{plugin="site"}', values: 0+100x300}
      - {series: 'pintle_pass_errors_total{plugin="site"}', values: 0+5x300}
      - {series: 'pintle_parents{plugin="site", state="stalled"}', values: 0+0x300}
      - {series: 'pintle_passes_total{plugin="team/shop"}', values: 0+100x300}
      - {series: 'pintle_pass_errors_total{plugin="team/shop"}', values: 0+100x300}
      - {series: 'pintle_parents{plugin="team/shop", state="stalled"}', values: 3+0x300}
      - {series: 'pintle_plugin_status{plugin="team/shop", state="stalled"}', values: 1+0x300}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 25h, exp_samples: []}

  - name: a sick host raises every alert
    interval: 1m
    input_series:
      - {series: 'pintle_shards{lease="pintle"}', values: 2+0x1500}
      - {series: 'pintle_shards_held{lease="pintle"}', values: 1+0x1500}
      - {series: pintle_api_troubles, values: 1+0x1500}
      - {series: 'pintle_plugin_status{plugin="site", state="stalled", reason="Blocked"}', values: 1+0x1500}
      - {series: 'pintle_passes_total{plugin="site"}', values: 0+100x1500}
      - {series: 'pintle_pass_errors_total{plugin="site"}', values: 0+20x1500}
      - {series: 'pintle_writes_total{plugin="site", verb="apply"}', values: 0+100x1500}
      - {series: 'pintle_write_errors_total{plugin="site", verb="apply"}', values: 0+20x1500}
      - {series: 'pintle_reviews_total{plugin="site", result="failed"}', values: 0+1x1500}
      - {series: 'pintle_queue_wait_seconds_bucket{plugin="site", le="10"}', values: 0+50x1500}
      - {series: 'pintle_queue_wait_seconds_bucket{plugin="site", le="60"}', values: 0+100x1500}
      - {series: 'pintle_queue_wait_seconds_bucket{plugin="site", le="+Inf"}', values: 0+100x1500}
      - {series: 'pintle_parents{plugin="site", state="stalled"}', values: 1+0x1500}
      - {series: 'pintle_parents{plugin="site", state="paused"}', values: 1+0x1500}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25h
        exp_samples:
          - {labels: '{alertname="PintleDown"}', value: 1}
          - {labels: '{alertname="PintleShardUnserved"}', value: 1}
          - {labels: '{alertname="PintleApiTrouble"}', value: 1}
          - {labels: '{alertname="PintlePluginStalled"}', value: 1}
          - {labels: '{alertname="PintlePluginFailing"}', value: 1}
          - {labels: '{alertname="PintleWritesFailing"}', value: 1}
          - {labels: '{alertname="PintlePolicyFailing"}', value: 1}
          - {labels: '{alertname="PintleQueueSlow"}', value: 1}
          - {labels: '{alertname="PintleParentsStalled"}', value: 1}
          - {labels: '{alertname="PintleParentsPaused"}', value: 1}
