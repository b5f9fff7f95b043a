# docs/operations.md says what to do for each. Tenants' plugins, whose ids have a slash, raise none.
groups:
  - name: pintle
    rules:
      - alert: PintleDown
        expr: absent(pintle_build_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Pintle host is running, or none is scraped.
      - alert: PintleShardUnserved
        expr: sum by (namespace, lease) (pintle_shards_held) < min by (namespace, lease) (pintle_shards)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Some parents have no host under the Lease {{ $labels.lease }}.
      - alert: PintleApiTrouble
        expr: max by (namespace, pod) (pintle_api_troubles) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The host {{ $labels.pod }} has watches or requests that fail.
      - alert: PintlePluginStalled
        expr: max by (namespace, plugin, reason) (pintle_plugin_status{state="stalled", plugin!~".+/.+"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The plugin {{ $labels.plugin }} is stalled with {{ $labels.reason }}.
      - alert: PintlePluginFailing
        expr: |
          sum by (namespace, plugin) (rate(pintle_pass_errors_total[5m]))
            / sum by (namespace, plugin) (rate(pintle_passes_total{plugin!~".+/.+"}[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of the passes of {{ $labels.plugin }} fail.
      - alert: PintleWritesFailing
        expr: |
          sum by (namespace, plugin) (rate(pintle_write_errors_total[5m]))
            / sum by (namespace, plugin) (rate(pintle_writes_total{plugin!~".+/.+"}[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of the writes of {{ $labels.plugin }} fail.
      - alert: PintlePolicyFailing
        expr: sum by (namespace, plugin) (rate(pintle_reviews_total{result="failed", plugin!~".+/.+"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The policy {{ $labels.plugin }} gives no verdict on some writes.
      - alert: PintleQueueSlow
        expr: |
          histogram_quantile(0.99, sum by (namespace, plugin, le) (
            rate(pintle_queue_wait_seconds_bucket{plugin!~".+/.+"}[5m])
          )) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Parents of {{ $labels.plugin }} wait over 10 s for a worker.
      - alert: PintleParentsStalled
        expr: sum by (namespace, plugin) (pintle_parents{state="stalled", plugin!~".+/.+"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Parents of {{ $labels.plugin }} are stalled.
      - alert: PintleParentsPaused
        expr: sum by (namespace, plugin) (pintle_parents{state="paused", plugin!~".+/.+"}) > 0
        for: 1d
        labels: {severity: info}
        annotations:
          summary: Parents of {{ $labels.plugin }} have been paused for a day.
