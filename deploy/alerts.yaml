# Alert rules for Prometheus. Scrape all nodes of a cluster in one job, and each cluster in its own.
groups:
  - name: agentsctl-controllers
    rules:
      - alert: AgentsctlDown
        expr: absent(agentsctl_has_leader)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No controller can be scraped. Steps that have started run on, and no others start.
          remedy: Start `agentsctl server`, or check the address that is scraped.
      - alert: AgentsctlNoLeader
        expr: max by (job) (agentsctl_is_leader) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No node leads, so nothing starts and commands are refused.
          remedy: See `agentsctl cluster status`, and bring a majority of the nodes back.
      - alert: AgentsctlNodeMissing
        expr: sum by (job) (agentsctl_has_leader * agentsctl_raft_is_voter) < max by (job) (agentsctl_raft_members)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A node is down, cut off or still joining.
          remedy: "`agentsctl cluster status` names it. Bring it back, or remove it."
      - alert: AgentsctlLeaderStuck
        expr: time() - agentsctl_status_timestamp_seconds > 300
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} leads, but has made no tick for five minutes."
          remedy: See its log and its disk, and restart it.
      - alert: AgentsctlLeadershipUnstable
        expr: sum by (job) (increase(agentsctl_leaderships_total[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: The leader keeps changing.
          remedy: Look for a slow disk or link, or raise `election_timeout` on every node.
      - alert: AgentsctlNodeBehind
        expr: max by (job) (agentsctl_raft_commit_index) - on (job) group_right agentsctl_raft_applied_index > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is far behind the others."
          remedy: See its log, its disk and its link to the leader.
      - alert: AgentsctlCommitsSlow
        expr: histogram_quantile(0.9, sum by (job, le) (rate(agentsctl_raft_commit_duration_seconds_bucket[10m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A tenth of the store's writes take over half a second.
          remedy: Look at the nodes' disks, and the links between them.
      - alert: AgentsctlCertificateExpiring
        expr: agentsctl_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: The certificate of {{ $labels.instance }} ends within 14 days.
          remedy: Run `agentsctl cluster renew`.

  - name: agentsctl-work
    rules:
      - alert: AgentsctlTerminalDown
        expr: max by (job, terminal) (agentsctl_terminal_down) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Terminal {{ $labels.terminal }} is needed and cannot be reached.
          remedy: Run `agentsctl terminal check {{ $labels.terminal }}`.
      - alert: AgentsctlTrackerDown
        expr: max by (job, project) (agentsctl_tracker_down) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The tracker of {{ $labels.project }} cannot be polled.
          remedy: "`agentsctl status` says why."
      - alert: AgentsctlOutboxStuck
        expr: max by (job, project) (agentsctl_outbox_depth) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Writes to the tracker of {{ $labels.project }} have been waiting for half an hour.
          remedy: "`agentsctl status` says why. Check that the token may write."
      - alert: AgentsctlAgentNeedsLogin
        expr: max by (job) (agentsctl_agents_paused{class="auth"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: An agent is paused until its login is fixed.
          remedy: "`agentsctl status` names it and its terminal."
      # Not `crash` or `timeout`, which are the work's own failures.
      - alert: AgentsctlRunsFailing
        expr: |
          sum by (job) (increase(agentsctl_run_failures_total{class=~"transient|stalled|lost|env"}[30m])) > 5
          and
          sum by (job) (increase(agentsctl_run_failures_total{class=~"transient|stalled|lost|env"}[30m]))
            > 0.2 * sum by (job) (increase(agentsctl_runs_ended_total[30m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over a fifth of runs fail through no fault of their work.
          remedy: "`agentsctl events` gives the causes."
      - alert: AgentsctlLaunchesInDoubt
        expr: sum by (job) (increase(agentsctl_launch_doubts_total[30m])) > 20
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Launches keep going unconfirmed. None starts twice, but each is delayed.
          remedy: Look for an unsteady link or a full disk with `agentsctl terminal check`.
      - alert: AgentsctlMirrorBehind
        expr: max by (job) (agentsctl_checkpoints_unmirrored) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Checkpoints have been waiting for their mirror for an hour.
          remedy: "`agentsctl plan show` and `issue show` say why."
      - alert: AgentsctlNeedsAttention
        expr: max by (job) (agentsctl_status_errors) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: The status has shown an error for half an hour.
          remedy: Run `agentsctl status`.
