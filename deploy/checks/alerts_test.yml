# For `promtool test rules`: ten healthy minutes raise nothing, and then everything goes wrong.
rule_files: [../prometheus/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="pods", instance="a"}', values: 1x10 0x120}
      - {series: 'up{job="pods", instance="not leadrope"}', values: 0x130}
      - {series: 'leadrope_requests_in_flight{job="pods", instance="a"}', values: 0x10}
      - {series: 'leadrope_requests_total{status="2xx"}', values: 0+100x130}
      - {series: 'leadrope_requests_total{status="5xx"}', values: 0+1x10 20+10x120}
      - {series: 'leadrope_failures_total{part="store"}', values: 0x10 1+1x120}
      - {series: 'leadrope_failures_total{part="upstream"}', values: 0+1x130}
      - {series: 'leadrope_added_latency_seconds_bucket{le="0.01"}', values: 0+100x10 1000x120}
      - {series: 'leadrope_added_latency_seconds_bucket{le="1"}', values: 0+100x130}
      - {series: 'leadrope_added_latency_seconds_bucket{le="+Inf"}', values: 0+100x130}
      - {series: leadrope_tokens_received_total, values: 0+100x130}
      - {series: leadrope_tokens_avoided_total, values: 0+20x130}
      - {series: leadrope_tokens_added_total, values: 0x10 50+50x120}
      - {series: 'leadrope_dollars_spent_total{team="a"}', values: 0+10x130}
      - {series: 'leadrope_dollars_avoided_total{team="a"}', values: 0+1x130}
      - {series: 'leadrope_dollars_added_total{team="a"}', values: 0x10 3+3x120}
      - {series: leadrope_unsupervised_calls_total, values: 0x10 1+1x120}
      - {series: 'leadrope_resent_requests_total{remedy="repeated"}', values: 0+1x130}
      - {series: 'leadrope_resent_requests_total{remedy="toolless"}', values: 0x10 1+1x120}
      - {series: leadrope_window_overflows_total, values: 0x10 1+1x120}
      - {series: leadrope_marker_leaks_total, values: 0x10 1+1x120}
      - {series: leadrope_stuck_requests_total, values: 0x10 1+1x120}
      - {series: leadrope_budget_refusals_total, values: 0x10 1+1x120}
      - {series: leadrope_unbudgeted_requests_total, values: 0x10 1+1x120}
      - {series: leadrope_cost_dollars_total, values: 0+10x130}
      - {series: 'leadrope_cache_miss_dollars_total{cause="pause"}', values: 0+1x10 15+5x120}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 10m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 130m
        exp_samples:
          - {labels: '{alertname="LeadropeDown"}', value: 1}
          - {labels: '{alertname="LeadropeRequestsFailing"}', value: 1}
          - {labels: '{alertname="LeadropeFailingOpen"}', value: 1}
          - {labels: '{alertname="LeadropeSlow"}', value: 1}
          - {labels: '{alertname="LeadropeAddsTokens"}', value: 1}
          - {labels: '{alertname="LeadropeAddsCost"}', value: 1}
          - {labels: '{alertname="LeadropeUnsupervisedCalls"}', value: 1}
          - {labels: '{alertname="LeadropeChangesRefused"}', value: 1}
          - {labels: '{alertname="LeadropeWindowOverflow"}', value: 1}
          - {labels: '{alertname="LeadropeMarkerLeak"}', value: 1}
          - {labels: '{alertname="LeadropeRunStuck"}', value: 1}
          - {labels: '{alertname="LeadropeCacheMisses"}', value: 1}
          - {labels: '{alertname="LeadropeBudgetWithoutPrice"}', value: 1}
          - {labels: '{alertname="LeadropeBudgetRefusals"}', value: 1}
