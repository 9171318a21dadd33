# Prometheus rules. docs/operations.md says what to do for each.
groups:
  - name: keysieve
    rules:
      - alert: KeysieveAuditMiss
        expr: increase(keysieve_audit_misses_total[15m]) > 0
          or (keysieve_audit_misses_total > 0 unless keysieve_audit_misses_total offset 15m)
        labels: {severity: critical}
        annotations: {summary: "Guard {{ $labels.guard }} has rejected rows that exist"}
      - alert: KeysieveFlood
        expr: keysieve_gate_flood == 1
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "Guard {{ $labels.guard }} is flooded with absent keys"}
      - alert: KeysieveFloodGetsThrough
        expr: rate(keysieve_gate_requests_total{verdict=~"unsure|other-method|no-key"}[2m]) > 100
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "Guard {{ $labels.guard }} has to let a flood through: {{ $labels.verdict }}"}
      - alert: KeysieveUntrusted
        expr: keysieve_guard_trusted == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Guard {{ $labels.guard }} is not rejecting absent keys"}
      - alert: KeysieveShedding
        expr: sum without (source, result) (rate(keysieve_answers_total{source="shed"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Guard {{ $labels.guard }} is turning lookups away"}
      - alert: KeysieveFeedLag
        expr: keysieve_feed_lag_seconds > 5
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "The change feed is down or behind"}
      - alert: KeysieveRebuildFailing
        expr: keysieve_build_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Guard {{ $labels.guard }} cannot rebuild its filter"}
      - alert: KeysieveRowsFailing
        expr: keysieve_rows_failing == 1
        labels: {severity: critical}
        annotations: {summary: "Guard {{ $labels.guard }} lacks a column that it serves"}
