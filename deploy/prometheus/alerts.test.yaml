# promtool test rules deploy/prometheus/alerts.test.yaml
# In each case the model `bad` has the fault, and `good` does not.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'logitserve_requests_total{model="bad",status="200"}', values: 0+70x40}
      - {series: 'logitserve_requests_total{model="bad",status="422"}', values: 0+25x40}
      - {series: 'logitserve_requests_total{model="bad",status="503"}', values: 0+5x40}
      - {series: 'logitserve_requests_total{model="good",status="200"}', values: 0+1000x40}
      - {series: 'logitserve_requests_total{model="good",status="422"}', values: 0+20x40}
      - {series: 'logitserve_requests_total{model="good",status="503"}', values: 0+1x40}
      - {series: 'logitserve_request_duration_seconds_bucket{model="bad",le="0.1"}', values: 0+90x40}
      - {series: 'logitserve_request_duration_seconds_bucket{model="bad",le="1"}', values: 0+100x40}
      - {series: 'logitserve_request_duration_seconds_bucket{model="bad",le="+Inf"}', values: 0+100x40}
      - {series: 'logitserve_request_duration_seconds_bucket{model="good",le="0.1"}', values: 0+100x40}
      - {series: 'logitserve_request_duration_seconds_bucket{model="good",le="+Inf"}', values: 0+100x40}
      - {series: 'logitserve_model_stale{model="bad"}', values: 1x40}
      - {series: 'logitserve_model_stale{model="good"}', values: 0x40}
      - {series: 'logitserve_rows_total{model="bad"}', values: 0+100x40}
      - {series: 'logitserve_rows_total{model="good"}', values: 0+100x40}
      - {series: 'logitserve_warnings_total{model="bad",field="mass",kind="out_of_range"}', values: 0+50x40}
      - {series: 'logitserve_warnings_total{model="good",field="mass",kind="out_of_range"}', values: 0+1x40}
      - {series: 'logitserve_drift{model="bad",field="mass"}', values: 1x20 0 1x19}
      - {series: 'logitserve_drift{model="bad"}', values: 1x40}
      - {series: 'logitserve_drift{model="good",field="mass"}', values: 0x17 1x22}
      - {series: 'logitserve_drift{model="good"}', values: 1x2 0x37}
    promql_expr_test:
      - expr: count by (alertname, model) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="LogitserveServerErrors",model="bad"}', value: 1}
          - {labels: '{alertname="LogitserveRefusedRequests",model="bad"}', value: 1}
          - {labels: '{alertname="LogitserveSlow",model="bad"}', value: 1}
          - {labels: '{alertname="LogitserveReloadFailed",model="bad"}', value: 1}
          - {labels: '{alertname="LogitserveInputWarnings",model="bad"}', value: 1}
          - {labels: '{alertname="LogitserveFieldDrift",model="bad"}', value: 1}
          - {labels: '{alertname="LogitserveClassDrift",model="bad"}', value: 1}

  # After 25 hours, `bad` moves to a class that it had never predicted. `new` has no yesterday.
  - interval: 5m
    input_series:
      - {series: 'logitserve_predictions_total{model="bad",class="a"}', values: 0+100x300 30000x30}
      - {series: 'logitserve_predictions_total{model="bad",class="b"}', values: _x300 0+100x30}
      - {series: 'logitserve_predictions_total{model="good",class="a"}', values: 0+100x330}
      - {series: 'logitserve_predictions_total{model="good",class="b"}', values: 0+300x330}
      - {series: 'logitserve_predictions_total{model="new",class="a"}', values: _x300 0+100x30}
    promql_expr_test:
      - expr: count by (alertname, model) (ALERTS{alertstate="firing"})
        eval_time: 27h
        exp_samples:
          - {labels: '{alertname="LogitservePredictionsShifted",model="bad"}', value: 1}
