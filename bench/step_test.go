//go:build integration

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"agentsctl/deploy/testbed"
)

const stepsPerPlan = 200

// BenchmarkStepBesideDownTerminals times steps on one terminal while three others each hold a run: in turn
// with all well, and with one refusing, one hanging and one behind a dead jump host. The tick is 20 times the usual rate.
func BenchmarkStepBesideDownTerminals(b *testing.B) {
	bed := testbed.New(b)
	box, refusing, hanging, relay := bed.SSHD("box"), bed.SSHD("refusing"), bed.SSHD("hanging"), bed.SSHD("relay")
	bed.Server()
	bed.Configure("tick: 250ms\nterminals:\n" + box.TerminalAt("box", box.Port) + refusing.Terminal("refusing") + hanging.Terminal("hanging") + "    link_timeout: 2s\n" +
		relay.TerminalAt("behind", relay.Port) + fmt.Sprintf("    jump: %s@127.0.0.1:%d\n", relay.User, relay.Link.Port))
	for _, name := range []string{"refusing", "hanging", "behind"} {
		bed.Must("run", bed.Write("wait.yaml", "steps: [{run: sleep 1800}]"), "--terminal", name, "--detach")
	}
	plan := bed.Write("plan.yaml", "terminal: box\nsteps:\n"+steps("true", stepsPerPlan))
	bed.Must("run", plan)
	measure := func(down int) time.Duration {
		bed.Until("the others are as they should be", func() bool { return len(bed.Status().Down) == down && len(bed.Status().Inflight) == 3 })
		return timed(func() { bed.Must("run", plan) }) / stepsPerPlan
	}
	var well, beside []time.Duration
	for b.Loop() {
		well = append(well, measure(0))
		refusing.Link.Cut()
		hanging.Link.Hang()
		relay.Link.Cut()
		beside = append(beside, measure(3))
		for _, sshd := range []*testbed.SSHD{refusing, hanging, relay} {
			sshd.Link.Heal()
		}
	}
	report(b, row{measure: "A step while three other terminals are down", ours: millis(beside), against: "all well", baseline: millis(well)})
}

// BenchmarkResume times from the start of `plan resume` until the step after the completed ones reads the clock.
func BenchmarkResume(b *testing.B) {
	r := newRig(b)
	ssh := keptConnection(b, r.Bed, r.sshd)
	lengths := []int{10, 1000, 9000}
	var plans []string
	for _, n := range lengths {
		plans = append(plans, r.complete(r.Write("plan.yaml", "terminal: box\nsteps:\n"+steps("true", n)+steps(`date +%s%N > "$BED/started"; false`, 1))))
	}
	resumes, baselines := make([][]time.Duration, len(plans)), []time.Duration(nil)
	for b.Loop() {
		for n, id := range plans {
			r.Write("started", "")
			began := time.Now()
			r.Run("plan", "resume", id)
			resumes[n] = append(resumes[n], r.since(began, "started"))
			baselines = append(baselines, ssh(10))
		}
	}
	for n, length := range lengths {
		measure := fmt.Sprintf("Resume after %s steps", humanize.Comma(int64(length)))
		report(b, row{measure: measure, ours: millis(resumes[n]), against: keptSSH, baseline: millis(baselines), ratio: 3})
	}
	report(b, row{measure: "The same", ours: millis(resumes[2]), against: "after 10", baseline: millis(resumes[0]), ratio: 1.5})
}

// BenchmarkConfinement times steps with and without confinement, in a home that has what confinement hides or shares,
// and with a crowded /tmp. Its smaller size is the most that a run is shown.
func BenchmarkConfinement(b *testing.B) {
	for _, entries := range []int{256, 4000} {
		b.Run(fmt.Sprint(entries), func(b *testing.B) { benchmarkConfinement(b, entries) })
	}
}

func benchmarkConfinement(b *testing.B, entriesInTmp int) {
	bed := testbed.New(b)
	for n := range entriesInTmp / 2 {
		bed.Mkdir(fmt.Sprint("crowded/directory-", n))
		bed.Write(fmt.Sprint("crowded/file-", n), "text")
	}
	box := bed.SSHDWithTmp("box", "crowded")
	for _, name := range strings.Fields(`.ssh/id .ssh/config .gitconfig .npmrc .netrc .bashrc .aws/credentials .config/gh/hosts.yml .codex/auth.json
		.claude/.credentials.json .cache/go-build/README .cache/pip/entry .npm/entry go/pkg/mod/entry`) {
		bed.Write(box.Home+"/"+name, "")
	}
	for n := range 100 {
		bed.Mkdir(fmt.Sprint(box.Home, "/project-", n))
	}
	bed.Server()
	bed.Configure("terminals:\n" + box.TerminalAt("box", box.Port))
	measure := func(permissions string) time.Duration {
		plan := bed.Write("plan.yaml", "terminal: box\npermissions: "+permissions+"\nsteps:\n"+steps("true", stepsPerPlan))
		return timed(func() { bed.Must("run", plan) }) / stepsPerPlan
	}
	var full, confined, added []time.Duration
	for b.Loop() {
		without, with := measure("full"), measure("workspace")
		full = append(full, without)
		confined = append(confined, with)
		added = append(added, with-without)
	}
	measured := fmt.Sprintf("A confined step, with %s entries in `/tmp`", humanize.Comma(int64(entriesInTmp)))
	report(b, row{measure: measured, ours: millis(confined), against: "unconfined", baseline: millis(full)},
		row{measure: "What confinement adds", ours: millis(added), limit: 20})
}
