groups:
  - name: logitserve
    rules:
      - alert: LogitserveServerErrors
        expr: |
          sum by (model) (rate(logitserve_requests_total{status=~"5.."}[5m]))
            / sum by (model) (rate(logitserve_requests_total[5m])) > 0.01
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Over 1% of requests to {{ $labels.model }} fail or are shed.

      - alert: LogitserveRefusedRequests
        expr: |
          sum by (model) (rate(logitserve_requests_total{status=~"4.."}[5m]))
            / sum by (model) (rate(logitserve_requests_total[5m])) > 0.1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Over 10% of requests to {{ $labels.model }} are refused. A caller may have changed.

      - alert: LogitserveSlow
        expr: |
          histogram_quantile(0.99,
            sum by (model, le) (rate(logitserve_request_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The slowest 1% of requests to {{ $labels.model }} take over 250 ms.

      - alert: LogitserveReloadFailed
        expr: max by (model) (logitserve_model_stale) > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: The promoted version of {{ $labels.model }} does not load, so an older one is serving.

      - alert: LogitserveInputWarnings
        expr: |
          sum by (model, field, kind) (rate(logitserve_warnings_total[15m]))
            / on (model) group_left sum by (model) (rate(logitserve_rows_total[15m])) > 0.05
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Over 5% of rows sent to {{ $labels.model }} get the warning {{ $labels.kind }}.

      # In heavy traffic the gauge covers only seconds, so one odd batch must not raise these.
      - alert: LogitserveFieldDrift
        expr: avg by (model, field) (avg_over_time(logitserve_drift{field!=""}[30m])) > 0.8
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The field {{ $labels.field }} of {{ $labels.model }} has drifted from training.
          description: GET /models/{{ $labels.model }}/drift says how.

      - alert: LogitserveClassDrift
        expr: avg by (model) (avg_over_time(logitserve_drift{field=""}[30m])) > 0.8
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The mix of classes that {{ $labels.model }} predicts has drifted from training.
          description: GET /models/{{ $labels.model }}/drift says how.

      # The share of predictions that would have to change class to restore yesterday's mix. Using
      # the same hour of the day keeps a daily rhythm from raising it.
      - record: model_class:logitserve_predictions:share1h
        expr: |
          sum by (model, class) (increase(logitserve_predictions_total[1h]))
            / on (model) group_left () (sum by (model) (increase(logitserve_predictions_total[1h])) > 500)

      - alert: LogitservePredictionsShifted
        expr: |
          sum by (model) (clamp_min(
            model_class:logitserve_predictions:share1h - (
              model_class:logitserve_predictions:share1h offset 1d
                or 0 * model_class:logitserve_predictions:share1h
            ), 0)) > 0.2
          and on (model) model_class:logitserve_predictions:share1h offset 1d
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: The mix of classes that {{ $labels.model }} predicts has moved by over 20% since yesterday.
