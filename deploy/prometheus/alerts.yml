# No rule names a job, so they work however Leadrope is scraped. Each ends in its threshold.
groups:
  - name: leadrope
    rules:
      - alert: LeadropeDown
        expr: (up and on (job, instance) last_over_time(leadrope_requests_in_flight[1d])) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Leadrope at {{ $labels.instance }} does not answer scrapes.

      - alert: LeadropeRequestsFailing
        expr: |
          sum(rate(leadrope_requests_total{status="5xx"}[5m]))
            / sum(rate(leadrope_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of requests end in a 5xx. Check the upstream first.

      - alert: LeadropeFailingOpen
        expr: sum by (part) (rate(leadrope_failures_total{part!~"upstream|untrue_rewrite"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.part }} keeps failing. Requests go on without it.

      - alert: LeadropeSlow
        expr: |
          histogram_quantile(0.9, sum by (le) (rate(leadrope_added_latency_seconds_bucket[5m])))
            > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Leadrope adds over 250 ms to one request in ten.

      - alert: LeadropeAddsTokens
        expr: |
          (sum(rate(leadrope_tokens_added_total[1h]))
            - sum(rate(leadrope_tokens_avoided_total[1h])))
            / sum(rate(leadrope_tokens_received_total[1h])) > 0.02
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Notes, added tools and the supervisor take more tokens than the cuts save.

      - alert: LeadropeAddsCost
        expr: |
          (sum by (team) (rate(leadrope_dollars_added_total[1h]))
            - sum by (team) (rate(leadrope_dollars_avoided_total[1h])))
            / (sum by (team) (rate(leadrope_dollars_spent_total[1h])) > 0) > 0.02
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Leadrope costs the team "{{ $labels.team }}" more than it saves.

      - alert: LeadropeUnsupervisedCalls
        expr: sum(increase(leadrope_unsupervised_calls_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Model calls pass outside all budgets and sums. The log names their route.

      # The two remedies that are left out do not mean that a change of Leadrope's was refused.
      - alert: LeadropeChangesRefused
        expr: |
          sum by (remedy)
            (increase(leadrope_resent_requests_total{remedy!~"repeated|compacted"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The upstream refused a changed request, and took it as {{ $labels.remedy }}.

      - alert: LeadropeWindowOverflow
        expr: sum(increase(leadrope_window_overflows_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A prompt did not fit the model's context window.

      - alert: LeadropeMarkerLeak
        expr: sum(increase(leadrope_marker_leaks_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: An agent copied a cut's marker into a tool call. Check what it wrote.

      - alert: LeadropeRunStuck
        expr: sum(increase(leadrope_stuck_requests_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: An agent is still stuck after a note. `leadrope report` names its run.

      - alert: LeadropeCacheMisses
        expr: |
          sum(rate(leadrope_cache_miss_dollars_total[1h]))
            / clamp_min(sum(rate(leadrope_cost_dollars_total[1h])), 1e-9) > 0.3
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Cache misses make up over 30% of the bill. `leadrope report` gives their causes.

      - alert: LeadropeBudgetWithoutPrice
        expr: sum(increase(leadrope_unbudgeted_requests_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A model has no price, so the cost budget cannot limit it. The log names it.

      - alert: LeadropeBudgetRefusals
        expr: sum(increase(leadrope_budget_refusals_total[15m])) > 0
        labels: {severity: info}
        annotations:
          summary: A run has spent its budget and is being refused.
