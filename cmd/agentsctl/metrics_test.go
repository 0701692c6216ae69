package main

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

// counted lists the counters that are not 0, without their prefix.
func counted(m testbed.Monitor) string {
	_, page := m.Get("/metrics")
	var lines []string
	for _, match := range regexp.MustCompile(`(?m)^agentsctl_(\w+_total\S* [1-9]\d*)$`).FindAllStringSubmatch(page, -1) {
		lines = append(lines, match[1])
	}
	return strings.Join(lines, "\n")
}

func TestCountersCountWhatWasCommittedOnce(t *testing.T) {
	b := newBed(t)
	monitor := b.Monitor()
	b.Configure(quick)
	status, _ := monitor.Get("/healthz")
	equal(t, "the answer of a controller on demand", status, 0)
	server := b.Server()
	s := localSite(t, b)

	// The first launch is fenced, and the second adopted. The next two steps are short enough for one commit each.
	unclaimed := b.PauseAt("before-claim")
	p := b.Plan("run", planFile(b, logged("a", gate("go")), logged("b", "true"), logged("c", "true"), logged("d", "echo x > file; false")), "--detach")
	unclaimed.Reached()
	monitor.UntilMetric("agentsctl_runs_launching", "1")
	unconfirmed := b.PauseAt("after-claim")
	s.cut()
	unconfirmed.Reached()
	s.cut()
	unconfirmed.Release()
	monitor.UntilMetric("agentsctl_runs_inflight", "1")
	equal(t, "slots in use", monitor.Metric(`agentsctl_terminal_slots_used{terminal="local"}`), "1")
	equal(t, "the terminal is up", monitor.Metric(`agentsctl_terminal_up{terminal="local"}`), "1")
	b.Write("go", "")
	equal(t, "the plan", b.Plan("plan", "wait", p.ID).State, "errored")
	b.Checkpoint(p.ID)
	b.Must("plan", "delete", p.ID, "--yes")

	monitor.UntilMetric("agentsctl_runs_inflight", "0")
	equal(t, "counters", counted(monitor), `checkpoints_total{kind="failure"} 1
checkpoints_total{kind="manual"} 1
checkpoints_total{kind="pre_execute"} 1
checkpoints_total{kind="step"} 3
launch_doubts_total{outcome="adopted"} 1
launch_doubts_total{outcome="fenced"} 1
leaderships_total 1
run_failures_total{class="crash"} 1
runs_ended_total 4
runs_started_total 4`)

	exits(t, b.Run("server"), 1, "$AGENTSCTL_METRICS")
	server.Kill()
	b.Server()
	monitor.UntilMetric("agentsctl_leaderships_total", "1")
	equal(t, "counters after the log is replayed", counted(monitor), "leaderships_total 1")
	status, _ = monitor.Get("/readyz")
	equal(t, "readiness", status, http.StatusOK)
}

func TestMetricsShowAnOutboxAndNameNoIssueOrPlan(t *testing.T) {
	b, p := onPlane(t)
	monitor := b.Monitor()
	p.serve()
	n := p.queue("Paint the shed")
	p.untilTold(n, "1:Started")
	p.until(n, "in_progress", testbed.Bot)
	p.proxy.Down()
	p.answer(n, 1, "[review] Painted.")
	monitor.UntilMetric(`agentsctl_outbox_depth{project="GW"}`, "1")
	monitor.UntilMetric(`agentsctl_tracker_down{project="GW"}`, "1")
	plan := b.Plan("run", b.Write("shed.yaml", "steps:\n"+logged("shed", gate("go"))), "--detach")
	monitor.UntilMetric("agentsctl_runs_inflight", "1")
	_, page := monitor.Get("/metrics")
	equal(t, "what it gives away", regexp.MustCompile(`\bshed|`+p.key(n)+"|"+plan.ID).FindString(page), "")

	p.proxy.Pass()
	p.until(n, "review", testbed.Reviewer)
	monitor.UntilMetric(`agentsctl_outbox_depth{project="GW"}`, "0")
	equal(t, "rounds saved", monitor.Metric(`agentsctl_checkpoints_total{kind="round"}`), "1")
	b.Configure(quick)
	monitor.UntilMetric(`agentsctl_outbox_depth{project="GW"}`, "")
}

func TestALeaderServesEveryMetricOfTheRulesAndTheManual(t *testing.T) {
	b, p := onPlane(t)
	c := b.InitCluster("cluster").Start()
	b.Configure(quick + "terminals: {box: {ssh: 'nobody@127.0.0.1:1'}}\nprojects:\n" + p.project("agent: codex, terminal: box"))
	exits(t, note(b, "work"), 0)
	b.Must("plan", "start", testbed.Decode[[]testbed.Plan](b, b.Must("plan", "list", "--json"))[0].ID)
	var page string
	untilOneReports := func() (leader *testbed.Node) {
		b.Until("one node alone reports the terminal", func() bool {
			reporting := 0
			for _, n := range c.Nodes {
				if _, text := n.Get("/metrics"); strings.Contains(text, `agentsctl_terminal_down{terminal="box"} 1`) {
					leader, page, reporting = n, text, reporting+1
				}
			}
			return reporting == 1
		})
		return leader
	}
	untilOneReports()
	contains(t, page, "agentsctl_raft_members 3")

	rules := regexp.MustCompile(`(agentsctl_\w+)(?:\{(\w+)=~?"([^"]+)"\})?`).FindAllStringSubmatch(b.Read(testbed.Repository("deploy/alerts.yaml")), -1)
	equal(t, "rules were found", len(rules) > 0, true)
	for _, selector := range rules {
		name, label, values := selector[1], selector[2], selector[3]
		for value := range strings.SplitSeq(values, "|") {
			series := name + "[ {]"
			if label != "" {
				series = regexp.QuoteMeta(fmt.Sprintf("%s{%s=%q}", name, label, value))
			}
			equal(t, series+" is served", regexp.MustCompile("\n"+series).MatchString(page), true)
		}
	}
	served := regexp.MustCompile(`# TYPE agentsctl_(\w+)`).FindAllStringSubmatch(page, -1)
	manual := b.Read(testbed.Repository("docs/monitoring.md"))
	for _, name := range served {
		equal(t, name[1]+" is in the manual", strings.Contains(manual, "\n| `"+name[1]+"`"), true)
	}
	equal(t, "metrics in the manual", len(regexp.MustCompile("\n\\| `[a-z]").FindAllString(manual, -1)), len(served))

	b.Must("cluster", "transfer")
	for _, follower := range c.Others(c.Leader()) {
		follower.UntilMetric("agentsctl_terminals_down", "0")
	}
	c.Others(untilOneReports())[0].Kill()
	b.Until("raft's complaint is logged", func() bool {
		return slices.ContainsFunc(c.Nodes, func(n *testbed.Node) bool {
			return strings.Contains(n.Output(), `level=ERROR msg="failed to heartbeat to" part=raft`)
		})
	})
	for _, n := range c.Nodes {
		n.Kill()
		onlySlog(t, n.Output())
	}
}
