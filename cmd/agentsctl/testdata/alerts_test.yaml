# For `promtool test rules`. A sample a minute; the first is at 0m. ALERTS lists all that fire.
rule_files: [../../../deploy/alerts.yaml]
tests:
  - name: a failover in a sound cluster raises nothing, and the node that stays away a warning
    interval: 1m
    input_series:
      - {series: 'agentsctl_is_leader{job="j",instance="a"}', values: 1x9 stale}
      - {series: 'agentsctl_is_leader{job="j",instance="b"}', values: 0x10 1x20}
      - {series: 'agentsctl_has_leader{job="j",instance="a"}', values: 1x9 stale}
      - {series: 'agentsctl_has_leader{job="j",instance="b"}', values: 1x9 0 1x20}
      - {series: 'agentsctl_has_leader{job="j",instance="c"}', values: 1x9 0 1x20}
      - {series: 'agentsctl_raft_is_voter{job="j",instance="a"}', values: 1x9 stale}
      - {series: 'agentsctl_raft_is_voter{job="j",instance="b"}', values: 1x30}
      - {series: 'agentsctl_raft_is_voter{job="j",instance="c"}', values: 1x30}
      - {series: 'agentsctl_raft_members{job="j",instance="b"}', values: 3x30}
    promql_expr_test:
      - {expr: 'count by (alertname) (max_over_time(ALERTS{alertstate="firing"}[15m]))', eval_time: 14m, exp_samples: []}
      - expr: &firing count by (alertname, instance, terminal, project) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples: [{labels: '{alertname="AgentsctlNodeMissing"}', value: 1}]

  - name: a minority has no leader, and then nothing answers
    interval: 1m
    input_series:
      - {series: 'agentsctl_is_leader{job="j",instance="a"}', values: 0x5 stale}
      - {series: 'agentsctl_has_leader{job="j",instance="a"}', values: 0x5 stale}
    promql_expr_test:
      - {expr: *firing, eval_time: 3m, exp_samples: [{labels: '{alertname="AgentsctlNoLeader"}', value: 1}]}
      - {expr: *firing, eval_time: 9m, exp_samples: [{labels: '{alertname="AgentsctlDown"}', value: 1}]}

  - name: trouble is timed across a change of leader, and what passes raises nothing
    interval: 1m
    input_series:
      - {series: 'agentsctl_has_leader{job="j",instance="a"}', values: 1x40}
      - {series: 'agentsctl_terminal_down{job="j",instance="a",terminal="gone"}', values: 1x2 stale}
      - {series: 'agentsctl_terminal_down{job="j",instance="b",terminal="gone"}', values: _x3 1x40}
      - {series: 'agentsctl_terminal_down{job="j",instance="b",terminal="rebooted"}', values: _x3 1x2 0x40}
      - {series: 'agentsctl_outbox_depth{job="j",instance="b",project="STUCK"}', values: 2x40}
      - {series: 'agentsctl_outbox_depth{job="j",instance="b",project="BUSY"}', values: 5x19 0 5x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 31m
        exp_samples:
          - {labels: '{alertname="AgentsctlTerminalDown",terminal="gone"}', value: 1}
          - {labels: '{alertname="AgentsctlOutboxStuck",project="STUCK"}', value: 1}
    alert_rule_test:
      - alertname: AgentsctlTerminalDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: j, terminal: gone, severity: warning}
            exp_annotations:
              summary: Terminal gone is needed and cannot be reached.
              remedy: Run `agentsctl terminal check gone`.

  - name: the work's own failures raise nothing, and the terminals' do
    interval: 1m
    input_series:
      - {series: 'agentsctl_has_leader{job="j",instance="a"}', values: 1x70}
      - {series: 'agentsctl_runs_ended_total{job="j",instance="a"}', values: 0+4x70}
      - {series: 'agentsctl_run_failures_total{job="j",instance="a",class="crash"}', values: 0+2x70}
      - {series: 'agentsctl_run_failures_total{job="j",instance="a",class="lost"}', values: 0x30 1+1x40}
      - {series: 'agentsctl_launch_doubts_total{job="j",instance="a",outcome="fenced"}', values: 0x30 1+1x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 40m, exp_samples: []}
      - expr: *firing
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="AgentsctlRunsFailing"}', value: 1}
          - {labels: '{alertname="AgentsctlLaunchesInDoubt"}', value: 1}

  - name: the node at fault is named
    interval: 1m
    input_series:
      - {series: 'agentsctl_has_leader{job="j",instance="a"}', values: 1x15}
      - {series: 'agentsctl_status_timestamp_seconds{job="j",instance="a"}', values: 60x15}
      - {series: 'agentsctl_raft_commit_index{job="j",instance="a"}', values: 20000x15}
      - {series: 'agentsctl_raft_applied_index{job="j",instance="a"}', values: 20000x15}
      - {series: 'agentsctl_raft_applied_index{job="j",instance="b"}', values: 7x15}
      - {series: 'agentsctl_certificate_expiry_timestamp_seconds{job="j",instance="a"}', values: 9000000x15}
      - {series: 'agentsctl_certificate_expiry_timestamp_seconds{job="j",instance="c"}', values: 900000x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="AgentsctlLeaderStuck",instance="a"}', value: 1}
          - {labels: '{alertname="AgentsctlNodeBehind",instance="b"}', value: 1}
          - {labels: '{alertname="AgentsctlCertificateExpiring",instance="c"}', value: 1}
