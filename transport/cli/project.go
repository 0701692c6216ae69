package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"agentsctl/domain/fault"
	"agentsctl/transport/api"
	"agentsctl/transport/tracker"
)

func (a *app) projectCommand() *cobra.Command {
	return group("project", "Look after the trackers' projects",
		a.command("list", "List the projects and how their trackers stand", "agentsctl project list",
			func(ctx context.Context, _ []string) error {
				status, err := call(ctx, a, api.ShowStatus, api.None{})
				if err != nil {
					return err
				}
				return show(a, status.Projects, func(w io.Writer) { writeProjects(w, status.Projects) })
			}),
		a.command("setup NAME", "Create the states that a project lacks, and check its token and its accounts", "agentsctl project setup GW", a.setUp),
	)
}

func writeProjects(w io.Writer, projects []api.Project) {
	if len(projects) == 0 {
		fmt.Fprintln(w, "There are no projects. To add some: agentsctl config apply -f FILE")
		return
	}
	rows := [][]string{{"PROJECT", "TRACKER", "RUNNING", "QUEUED", "OUTBOX", "STATE"}}
	for _, p := range projects {
		state := strings.TrimSuffix(p.State+": "+p.Reason, ": ")
		rows = append(rows, []string{p.Name, p.Tracker, strconv.Itoa(p.Running), strconv.Itoa(p.Queued), strconv.Itoa(p.Outbox), state})
	}
	table(w, rows)
}

func (a *app) setUp(ctx context.Context, args []string) error {
	findings, err := call(ctx, a, api.SetUpProject, api.Ref{ID: args[0]})
	if err != nil {
		return err
	}
	var rows [][]string
	var failed []string
	for _, f := range findings {
		if rows = append(rows, []string{string(f.Outcome), f.Subject, f.Detail}); f.Outcome == tracker.Failed {
			failed = append(failed, f.Subject)
		}
	}
	if err := show(a, findings, func(w io.Writer) { table(w, rows) }); err != nil || len(failed) == 0 {
		return err
	}
	return fault.New(fault.Failed, "%s is not ready (%s); mend that, and run this again", args[0], strings.Join(failed, ", "))
}
