package cli

import (
	"context"
	"fmt"
	"io"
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
	writeTerminals(w, s.Terminals)
	if len(s.Projects) > 0 {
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
	fmt.Fprintln(w)
	if len(runs) == 1 {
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
	if s.Kept > 0 {
		fmt.Fprintf(w, "kept: %s past the retention period; see `agentsctl terminal kept`\n", plan.Count(s.Kept, "workspace"))
	}
	for _, problem := range s.Errors {
		fmt.Fprintln(w, "error:", problem)
	}
}
