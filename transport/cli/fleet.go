package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"agentsctl/domain/config"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
)

func (a *app) statusCommand() *cobra.Command {
	return a.command("status", "Show what is running, what is waiting and what is wrong", "agentsctl status\nagentsctl status --json",
		func(ctx context.Context, _ []string) error {
			return query(ctx, a, api.ShowStatus, api.None{}, writeStatus)
		})
}

func writeStatus(w io.Writer, s api.Status) {
	kind := "server"
	if s.Controller.OnDemand {
		kind = "started on demand"
	} else if s.Controller.Node != config.Local {
		kind = "node " + s.Controller.Node
	}
	fmt.Fprintf(w, "Controller: pid %d, %s\n\n", s.Controller.PID, kind)
	if writeTerminals(w, s.Terminals); len(s.Projects) > 0 {
		fmt.Fprintln(w)
		writeProjects(w, s.Projects)
	}

	runs := [][]string{{"RUN", "STATE", "TERMINAL", "FOR", "STEP"}}
	add := func(state string, flights []api.Flight) {
		for _, f := range flights {
			runs = append(runs, []string{f.Dir, state, f.Terminal, s.At.Sub(f.Since).Truncate(time.Second).String(), f.Title})
		}
	}
	add("running", s.Inflight)
	add("launching", s.Launching)
	if fmt.Fprintln(w); len(runs) == 1 {
		fmt.Fprintln(w, "Nothing is running.")
	} else {
		table(w, runs)
	}
	for _, wait := range s.Waiting {
		fmt.Fprintf(w, "waiting: plan %s: %s\n", wait.Plan, wait.Reason)
	}
	for _, hold := range s.PausedAgents {
		if !hold.NeedsPerson() { // The others are among the errors.
			fmt.Fprintln(w, "paused:", hold)
		}
	}
	for _, problem := range s.Errors {
		fmt.Fprintln(w, "error:", problem)
	}
}

func writeTerminals(w io.Writer, terminals []api.Terminal) {
	if len(terminals) == 0 {
		fmt.Fprintln(w, "There are no terminals. To add some: agentsctl config apply -f FILE")
		return
	}
	rows := [][]string{{"TERMINAL", "ADDRESS", "SLOTS", "STATE"}}
	for _, t := range terminals {
		state := strings.TrimSuffix(t.State+": "+t.Reason, ": ")
		rows = append(rows, []string{t.Name, cmp.Or(t.Address, "this machine"), fmt.Sprintf("%d/%d", t.Running, t.Concurrency), state})
	}
	table(w, rows)
}

func (a *app) terminalCommand() *cobra.Command {
	return group("terminal", "Look after the machines that run steps",
		a.command("list", "List the terminals and how they stand", "agentsctl terminal list",
			func(ctx context.Context, _ []string) error {
				status, err := call(ctx, a, api.ShowStatus, api.None{})
				if err != nil {
					return err
				}
				return show(a, status.Terminals, func(w io.Writer) { writeTerminals(w, status.Terminals) })
			}),
		a.command("trust NAME", "Pin the host key that a terminal offers now", "agentsctl terminal trust build1", a.trust),
		a.command("abandon NAME", "Give up on the work on a terminal that will not come back", "agentsctl terminal abandon build1", a.abandon),
	)
}

func (a *app) trust(ctx context.Context, args []string) error {
	offered, err := call(ctx, a, api.OfferedKey, api.Ref{ID: args[0]})
	if err != nil {
		return err
	}
	question := fmt.Sprintf("%s offers the host key %s.\nOn that machine, `ssh-keygen -lf` on its /etc/ssh/ssh_host_*.pub should print the same.",
		offered.Terminal, offered.Fingerprint)
	if err := a.confirm(ctx, question); err != nil {
		return err
	}
	return query(ctx, a, api.TrustKey, offered, func(w io.Writer, key api.HostKey) {
		fmt.Fprintf(w, "pinned %s for %s\n", key.Fingerprint, key.Terminal)
	})
}

func (a *app) abandon(ctx context.Context, args []string) error {
	describe := func(lost api.Abandoned) string {
		return fmt.Sprintf("runs given up as lost: %s\nplans errored: %s\nitems that lose their workspace: %s",
			cmp.Or(strings.Join(lost.Runs, ", "), "none"), cmp.Or(strings.Join(lost.Plans, ", "), "none"), cmp.Or(plan.NameSome(lost.Issues), "none"))
	}
	lost, err := call(ctx, a, api.AbandonTerminal, api.Abandon{Terminal: args[0], DryRun: true})
	if err != nil {
		return err
	}
	if err := a.confirm(ctx, "Abandoning "+args[0]+" means:\n"+indent(describe(lost))); err != nil {
		return err
	}
	return query(ctx, a, api.AbandonTerminal, api.Abandon{Terminal: args[0]}, func(w io.Writer, lost api.Abandoned) {
		fmt.Fprintf(w, "abandoned %s\n%s\n", lost.Terminal, indent(describe(lost)))
	})
}
