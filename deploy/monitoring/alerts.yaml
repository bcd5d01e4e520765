# Prometheus rules for the metrics that a collector receives over OTLP. docs/runbook.md has a section for each.
groups:
  - name: afterword
    rules:
      - alert: AfterwordRequestsFailing
        expr: |
          sum(rate(afterword_http_duration_seconds_count{status=~"5.."}[5m]))
            / sum(rate(afterword_http_duration_seconds_count[5m])) > 0.01
        for: 5m
        labels: {severity: page}
        annotations: {summary: More than 1% of requests fail, runbook: requests-are-failing}
      - alert: AfterwordReadsSlow
        expr: |
          histogram_quantile(0.95, sum by (le) (rate(afterword_http_duration_seconds_bucket{route=~"GET .*"}[5m]))) > 0.5
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: One read in twenty takes over half a second, runbook: reads-are-slow-or-costly}
      - alert: AfterwordReadsCostly
        expr: |
          sum(rate(afterword_store_reads_total[30m])) > 100
            and sum(rate(afterword_store_reads_total[30m])) > 50 * sum(rate(afterword_http_duration_seconds_count[30m]))
        for: 30m
        labels: {severity: ticket}
        annotations: {summary: A request costs over 50 document reads on average, runbook: reads-are-slow-or-costly}
      - alert: AfterwordServiceSilent
        expr: |
          absent(afterword_jobs_dead{service="memory"}) or absent(afterword_jobs_dead{service="tasks"})
            or absent(afterword_jobs_dead{service="conversations"}) or absent(afterword_jobs_dead{service="privacy"})
        for: 5m
        labels: {severity: page}
        annotations: {summary: "No replica of {{ $labels.service }} reports", runbook: a-service-is-down}
      - alert: AfterwordStoreUnavailable
        expr: sum by (job) (rate(afterword_store_duration_seconds_count{outcome="Unavailable"}[5m])) > 0.5
        for: 5m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.job }} cannot use the document store", runbook: the-store-is-unavailable}
      - alert: AfterwordEventsUnsent
        expr: max by (service) (afterword_outbox_age_seconds) > 60
        for: 5m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.service }} cannot publish its events", runbook: events-are-late}
      - alert: AfterwordEventsLate
        expr: |
          histogram_quantile(0.95, sum by (le, subscription) (rate(afterword_events_lag_seconds_bucket[10m]))) > 60
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.subscription }} is over a minute behind", runbook: events-are-late}
      - alert: AfterwordJobStuck
        expr: max by (service) (afterword_jobs_age_seconds) > 900
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "A job of {{ $labels.service }} is over 15 minutes late", runbook: a-job-is-stuck}
      - alert: AfterwordDeadLetters
        expr: max by (service) (afterword_jobs_dead) > 0
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.service }} has given up on some work", runbook: dead-letters}
      - alert: AfterwordModelFailing
        expr: |
          sum(rate(afterword_model_duration_seconds_count{outcome!="answered"}[10m]))
            / sum(rate(afterword_model_duration_seconds_count[10m])) > 0.2
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: Over a fifth of language model calls fail, runbook: the-language-model-is-failing}
