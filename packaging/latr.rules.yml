# SPDX-License-Identifier: GPL-2.0
# Prometheus alerts on the metrics of `latrctl stats --prometheus`. Name this file in rule_files.
groups:
  - name: latr
    rules:
      - alert: LatrSwitchedOff
        expr: latr_enabled == 0 and max_over_time(latr_enabled[1d]) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: latr was on within the last day on {{ $labels.instance }}, and is off now.
          description: If that was not meant, run `latrctl doctor`. A new kernel may have no module.

      - alert: LatrScopeRuleMatchesNothing
        expr: latr_scope_rule_matches == 0 and ignoring(rule, name) latr_enabled == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.rule }} rule {{ $labels.name }} matches no cgroup on {{ $labels.instance }}.
          description: An exclusion that matches nothing protects nothing. See `latrctl status`.

      - alert: LatrSendsMoreThanItAvoids
        expr: rate(latr_ipis_sent_total[10m]) > rate(latr_ipis_avoided_total[10m]) + 100
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: latr sends more IPIs than it avoids on {{ $labels.instance }}.
          description: latr_forced_flushes_total says why. Compare with `latrctl ab`, or narrow the scope.

      - alert: LatrMostlyFallsBack
        expr: >
          sum without(reason) (rate(latr_fallbacks_total[10m])) > 100
          and sum without(cpu) (rate(latr_shootdowns_total[10m])) > rate(latr_ipis_avoided_total[10m]) + 100
        for: 30m
        labels: {severity: info}
        annotations:
          summary: latr leaves most shootdowns to the kernel on {{ $labels.instance }}.
          description: '`latrctl top` shows which processes fall back, why, and any cure.'

      # With no deadline, or in a recycling bin, memory may rightly wait for any length of time.
      - alert: LatrHoldsMemoryForTooLong
        expr: >
          latr_pending_states > 0 and rate(latr_retired_total[5m]) == 0 and latr_deadline_seconds > 0
          unless ignoring(feature, state) latr_feature_state{feature="recycle", state="on"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: latr has freed none of the memory that it holds on {{ $labels.instance }} for minutes.
          description: That should take milliseconds. Save the output of `latrctl rings`, and run `latrctl disable`.

      - alert: LatrMetricsAreStale
        expr: time() - node_textfile_mtime_seconds{file=~"(.*/)?latr[.]prom"} > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The metrics of latr on {{ $labels.instance }} are over ten minutes old.
          description: The other alerts cannot be trusted. Check the job that runs `latrctl stats --prometheus`.
