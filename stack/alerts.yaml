# The thresholds are starting points: set your own. To be paged, point Prometheus at an Alertmanager.
groups:
  - name: spanchain
    rules:
      - alert: ModelErrorRate
        expr: >-
          sum by (job, gen_ai_request_model) (increase(spanchain_call_duration_seconds_count{gen_ai_operation_name!~"invoke_agent|execute_tool", spanchain_outcome="error"}[5m]))
          / (sum by (job, gen_ai_request_model) (increase(spanchain_call_duration_seconds_count{gen_ai_operation_name!~"invoke_agent|execute_tool"}[5m])) >= 10)
          > 0.05
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.gen_ai_request_model }} fail, even after retries"

      - alert: ModelLatency
        expr: >-
          histogram_quantile(0.95, sum by (job, gen_ai_request_model, le) (rate(spanchain_call_duration_seconds_bucket{gen_ai_operation_name!~"invoke_agent|execute_tool"}[10m])))
          > 60
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Over 5% of the calls to {{ $labels.gen_ai_request_model }} take more than a minute"

      - alert: SpendRate
        expr: sum by (job) (rate(spanchain_cost_total[15m])) * 3600 > 25
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} spends ${{ $value | humanize }} an hour"

      # SpendRate cannot see these calls.
      - alert: CostIncomplete
        expr: >-
          sum by (job, gen_ai_request_model, spanchain_reason) (increase(spanchain_calls_unmeasured_total[30m])) >= 10
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The cost of {{ $labels.job }} leaves out calls: {{ $labels.spanchain_reason }} {{ $labels.gen_ai_request_model }}"

      - alert: AnswersCutOff
        expr: >-
          sum by (job, gen_ai_agent_name) (increase(spanchain_finishes_total{spanchain_finish_reason=~"length|content_filter"}[15m]))
          / (sum by (job, gen_ai_agent_name) (increase(spanchain_finishes_total[15m])) >= 20)
          > 0.05
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the answers are cut off or filtered"

      # An open circuit keeps refusing calls, or reopens after each probe. The `or` clause catches a series that is too
      # new to have increased yet.
      - alert: CircuitOpen
        expr: >-
          sum by (job, gen_ai_request_model) (
          increase(spanchain_circuit_events_total{spanchain_circuit_state=~"open|rejected"}[5m]) > 0
          or (spanchain_circuit_events_total{spanchain_circuit_state="open"} unless spanchain_circuit_events_total offset 5m))
        labels: { severity: critical }
        annotations:
          summary: "The circuit breaker has opened for {{ $labels.gen_ai_request_model }}"

      # Fires if the last half hour's hit rate is below half of the previous day's, provided that was 30% or more.
      - alert: PromptCacheHitRateFell
        expr: >-
          (sum by (job, gen_ai_agent_name) (increase(spanchain_tokens_total{gen_ai_token_type="cache_read"}[30m]))
          or 0 * sum by (job, gen_ai_agent_name) (spanchain_tokens_total))
          / (sum by (job, gen_ai_agent_name) (increase(spanchain_tokens_total{gen_ai_token_type="input"}[30m])) >= 100000)
          < 0.5 * (
          sum by (job, gen_ai_agent_name) (increase(spanchain_tokens_total{gen_ai_token_type="cache_read"}[1d] offset 30m))
          / sum by (job, gen_ai_agent_name) (increase(spanchain_tokens_total{gen_ai_token_type="input"}[1d] offset 30m))
          >= 0.3)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Only {{ $value | humanizePercentage }} of the input of {{ $labels.gen_ai_agent_name }} is cached: has its prompt changed?"
