package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
	"agentsctl/transport/api"
	"agentsctl/transport/readable"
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
		a.command("usage NAME", "Show the tokens and the cost of each of a project's days, which begin at midnight UTC", "agentsctl project usage GW",
			func(ctx context.Context, args []string) error {
				return query(ctx, a, api.ListDays, api.Ref{ID: args[0]}, writeDays)
			}),
		a.command("setup NAME", "Create the states that a project lacks, and check its token and its accounts", "agentsctl project setup GW", a.setUp),
	)
}

func writeProjects(w io.Writer, projects []api.Project) {
	if len(projects) == 0 {
		fmt.Fprintln(w, "There are no projects. To add some: agentsctl config apply -f FILE")
		return
	}
	rows := [][]string{{"PROJECT", "TRACKER", "RUNNING", "QUEUED", "OUTBOX", "TODAY", "STATE"}}
	for _, p := range projects {
		state := strings.TrimSuffix(p.State+": "+p.Reason, ": ")
		rows = append(rows, []string{p.Name, p.Tracker, strconv.Itoa(p.Running), strconv.Itoa(p.Queued), strconv.Itoa(p.Outbox), cmp.Or(readable.Usage(p.Today), "-"), state})
	}
	table(w, rows)
}

func writeDays(w io.Writer, days []issue.Day) {
	if len(days) == 0 {
		fmt.Fprintln(w, "No run has ended yet.")
		return
	}
	var total issue.Day
	rows := [][]string{{"DAY", "RUNS", "USED"}}
	for _, day := range days {
		total.Runs, total.Usage = total.Runs+day.Runs, total.Usage.Plus(day.Usage)
		rows = append(rows, []string{day.Date, strconv.Itoa(day.Runs), readable.Usage(day.Usage)})
	}
	table(w, append(rows, []string{"in all", strconv.Itoa(total.Runs), readable.Usage(total.Usage)}))
}

func (a *app) setUp(ctx context.Context, args []string) error {
	findings, err := call(ctx, a, api.SetUpProject, api.Ref{ID: args[0]})
	if err != nil {
		return err
	}
	var rows [][]string
	var failed []string
	for _, f := range findings {
		rows = append(rows, []string{string(f.Outcome), f.Subject, f.Detail})
		if f.Outcome == tracker.Failed {
			failed = append(failed, f.Subject)
		}
	}
	if err := show(a, findings, func(w io.Writer) { table(w, rows) }); err != nil || len(failed) == 0 {
		return err
	}
	return fault.New(fault.Failed, "%s is not ready (%s); fix that, and run this again", args[0], strings.Join(failed, ", "))
}
