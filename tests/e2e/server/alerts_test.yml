rule_files: [../../../examples/monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series: [{series: 'keysieve_audit_misses_total{guard="g"}', values: 0x20 1x40}]
    alert_rule_test:
      - {eval_time: 19m, alertname: KeysieveAuditMiss, exp_alerts: []}
      - eval_time: 22m
        alertname: KeysieveAuditMiss
        exp_alerts:
          - exp_labels: {severity: critical, guard: g}
            exp_annotations: {summary: Guard g has rejected rows that exist}
      - {eval_time: 45m, alertname: KeysieveAuditMiss, exp_alerts: []}
  - interval: 1m
    input_series: [{series: 'keysieve_audit_misses_total{guard="g"}', values: 2x40}]
    alert_rule_test:
      - eval_time: 1m
        alertname: KeysieveAuditMiss
        exp_alerts:
          - exp_labels: {severity: critical, guard: g}
            exp_annotations: {summary: Guard g has rejected rows that exist}
      - {eval_time: 20m, alertname: KeysieveAuditMiss, exp_alerts: []}
  - interval: 1m
    input_series: [{series: 'keysieve_guard_trusted{guard="g"}', values: 0x5 1x5 0x20}]
    alert_rule_test:
      - {eval_time: 5m, alertname: KeysieveUntrusted, exp_alerts: []}
      - {eval_time: 21m, alertname: KeysieveUntrusted, exp_alerts: []}
      - eval_time: 23m
        alertname: KeysieveUntrusted
        exp_alerts:
          - exp_labels: {severity: warning, guard: g}
            exp_annotations: {summary: Guard g is not rejecting absent keys}
  - interval: 1m
    input_series: [{series: 'keysieve_answers_total{guard="g",source="shed",result="unavailable"}', values: 0x3 9x10 9+9x20}]
    alert_rule_test:
      - {eval_time: 10m, alertname: KeysieveShedding, exp_alerts: []}
      - eval_time: 30m
        alertname: KeysieveShedding
        exp_alerts:
          - exp_labels: {severity: warning, guard: g}
            exp_annotations: {summary: Guard g is turning lookups away}
  - interval: 1m
    input_series: [{series: 'keysieve_feed_lag_seconds', values: 0.1 9 0.1 0.1 9x9}]
    alert_rule_test:
      - {eval_time: 3m, alertname: KeysieveFeedLag, exp_alerts: []}
      - eval_time: 7m
        alertname: KeysieveFeedLag
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: The change feed is down or behind}
  - interval: 1m
    input_series: [{series: 'keysieve_build_failing{guard="g"}', values: 0 1 0 1x9}]
    alert_rule_test:
      - {eval_time: 2m, alertname: KeysieveRebuildFailing, exp_alerts: []}
      - eval_time: 9m
        alertname: KeysieveRebuildFailing
        exp_alerts:
          - exp_labels: {severity: warning, guard: g}
            exp_annotations: {summary: Guard g cannot rebuild its filter}
  - interval: 1m
    input_series:
      - {series: 'keysieve_gate_flood{guard="g"}', values: 0 1 0 1x9}
      - {series: 'keysieve_gate_requests_total{guard="g",verdict="denied"}', values: 0+60000x12}
      - {series: 'keysieve_gate_requests_total{guard="g",verdict="no-key"}', values: 0+60x3 60000+60000x9}
    alert_rule_test:
      - {eval_time: 2m, alertname: KeysieveFlood, exp_alerts: []}
      - {eval_time: 3m, alertname: KeysieveFloodGetsThrough, exp_alerts: []}
      - eval_time: 9m
        alertname: KeysieveFlood
        exp_alerts:
          - exp_labels: {severity: warning, guard: g}
            exp_annotations: {summary: Guard g is flooded with absent keys}
      - eval_time: 9m
        alertname: KeysieveFloodGetsThrough
        exp_alerts:
          - exp_labels: {severity: warning, guard: g, verdict: no-key}
            exp_annotations: {summary: "Guard g has to let a flood through: no-key"}
