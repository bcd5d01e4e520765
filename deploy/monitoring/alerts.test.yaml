# For `promtool test rules`: a healthy cluster is quiet, and a sick one raises every alert.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'afterword_http_duration_seconds_count{status="200"}', values: 0+6000x90}
      - {series: 'afterword_http_duration_seconds_count{status="503"}', values: 0+6x90}
      - {series: 'afterword_http_duration_seconds_bucket{route="GET /a", le="0.1"}', values: 0+6000x90}
      - {series: 'afterword_http_duration_seconds_bucket{route="GET /a", le="+Inf"}', values: 0+6000x90}
      - {series: afterword_store_reads_total, values: 0+30000x90}
      - {series: 'afterword_jobs_dead{service="memory"}', values: 0x90}
      - {series: 'afterword_jobs_dead{service="tasks"}', values: 0x90}
      - {series: 'afterword_jobs_dead{service="conversations"}', values: 0x90}
      - {series: 'afterword_jobs_dead{service="privacy"}', values: 0x90}
      - {series: 'afterword_jobs_age_seconds{service="tasks"}', values: 20x90}
      - {series: 'afterword_outbox_age_seconds{service="tasks"}', values: 1x90}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 80m, exp_samples: []}
  - interval: 1m
    input_series:
      - {series: 'afterword_http_duration_seconds_count{status="200"}', values: 0+600x90}
      - {series: 'afterword_http_duration_seconds_count{status="503"}', values: 0+60x90}
      - {series: 'afterword_http_duration_seconds_bucket{route="GET /a", le="1"}', values: 0x90}
      - {series: 'afterword_http_duration_seconds_bucket{route="GET /a", le="+Inf"}', values: 0+600x90}
      - {series: afterword_store_reads_total, values: 0+60000x90}
      - {series: 'afterword_store_duration_seconds_count{job="afterword-tasks", outcome="Unavailable"}', values: 0+120x90}
      - {series: 'afterword_jobs_dead{service="memory"}', values: 1x90}
      - {series: 'afterword_jobs_age_seconds{service="tasks"}', values: 0+60x90}
      - {series: 'afterword_outbox_age_seconds{service="tasks"}', values: 0+60x90}
      - {series: 'afterword_events_lag_seconds_bucket{subscription="a", le="120"}', values: 0x90}
      - {series: 'afterword_events_lag_seconds_bucket{subscription="a", le="+Inf"}', values: 0+60x90}
      - {series: 'afterword_model_duration_seconds_count{outcome="unreachable"}', values: 0+10x90}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 80m
        exp_samples: [{labels: "{}", value: 10}]
