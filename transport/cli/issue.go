package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"agentsctl/domain/dispatch"
	"agentsctl/domain/issue"
	"agentsctl/transport/api"
	"agentsctl/transport/readable"
)

func (a *app) issueCommand() *cobra.Command {
	return group("issue", "Look after the issues that agents work from trackers",
		a.issueListCommand(),
		a.command("show KEY", "Show an issue, its workspace and its history", "agentsctl issue show GW-12",
			func(ctx context.Context, args []string) error {
				return query(ctx, a, api.ShowIssue, api.Ref{ID: args[0]}, writeIssue)
			}),
		a.command("why KEY", "Say what an issue is waiting for, and what to do", "agentsctl issue why GW-12",
			func(ctx context.Context, args []string) error {
				return query(ctx, a, api.ExplainIssue, api.Ref{ID: args[0]}, func(w io.Writer, why api.Why) {
					fmt.Fprintf(w, "%s: %s\nWhat to do: %s\n", why.Key, why.Detail, why.Remedy)
				})
			}),
		a.issueRollbackCommand(),
		a.forgetCommand(),
	)
}

func (a *app) issueListCommand() *cobra.Command {
	var request api.ListIssues
	cmd := a.command("list", "List the issues that have been taken up", "agentsctl issue list\nagentsctl issue list --project GW --all",
		func(ctx context.Context, _ []string) error {
			return query(ctx, a, api.ListAllIssues, request, writeIssues)
		})
	cmd.Flags().StringVar(&request.Project, "project", "", "list only the issues of project `NAME`")
	cmd.Flags().BoolVar(&request.All, "all", false, "also list those that are closed")
	return cmd
}

func (a *app) issueRollbackCommand() *cobra.Command {
	var dryRun bool
	cmd := a.command("rollback KEY CHECKPOINT", "Take an issue's workspace back to a checkpoint", "agentsctl issue rollback GW-12 c2\nagentsctl issue rollback GW-12 c1 --dry-run",
		func(ctx context.Context, args []string) error {
			request := api.IssueRollback{Intent: newIntent(args[0]), Checkpoint: args[1]}
			if dryRun {
				return query(ctx, a, api.PreviewIssueRollback, request, writeRollbackPreview)
			}
			return a.rollBackIssue(ctx, request)
		})
	cmd.Long = cmd.Short + ".\n\nAn issue that is being worked is stopped, and goes to Waiting. Its next round starts a new thread.\n" +
		"The workspace is saved first, so a rollback can itself be undone."
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list every change, and make none")
	return cmd
}

func (a *app) rollBackIssue(ctx context.Context, request api.IssueRollback) error {
	if !a.yes {
		preview, err := call(ctx, a, api.PreviewIssueRollback, request)
		if err != nil {
			return err
		}
		if err := a.confirm(ctx, describeRollback(preview)); err != nil {
			return err
		}
	}
	reply, err := callUntilDone(ctx, a, api.RollbackIssue, request)
	if err != nil {
		return err
	}
	return show(a, reply.RolledBack, func(w io.Writer) { writeRolledBack(w, reply.RolledBack, "issue rollback "+request.ID) })
}

func (a *app) forgetCommand() *cobra.Command {
	var request api.Delete
	cmd := a.command("forget KEY", "Remove an issue's workspace, checkpoints, logs and history; the tracker is not touched", "agentsctl issue forget GW-12",
		func(ctx context.Context, args []string) error {
			request.ID = args[0]
			i, err := call(ctx, a, api.PreviewForget, request)
			if err != nil {
				return err
			}
			what := fmt.Sprintf("This forgets %s (%s) for good, with its workspace, checkpoints and logs. Work that was not pushed is lost.", i.Key, i.StateName)
			if request.RecordsOnly {
				what = fmt.Sprintf("This forgets %s (%s) for good. Its files stay on %s.", i.Key, i.StateName, cmp.Or(i.Terminal, "its terminal"))
			}
			if i.State == issue.Todo {
				what += "\nIt is queued, so it will be taken up again, from the start."
			}
			if err := a.confirm(ctx, what); err != nil {
				return err
			}
			request.Intent = newIntent(i.Key)
			deleted, err := callUntilDone(ctx, a, api.ForgetIssue, request)
			if err != nil {
				return err
			}
			return a.showDeletion("forgot", i.Key, deleted)
		})
	cmd.Flags().BoolVar(&request.RecordsOnly, "records-only", false, "leave its files on the terminal, as when that is gone")
	return cmd
}

func writeIssues(w io.Writer, issues []api.Issue) {
	const titleWidth = 40
	if len(issues) == 0 {
		fmt.Fprintln(w, "No issue has been taken up. To start one, assign it to an agent's account and move it to Todo.")
		return
	}
	rows := [][]string{{"KEY", "STATE", "RUNS", "TITLE", "NOW"}}
	for _, i := range issues {
		now := i.Waiting.Detail
		if i.Waiting.Reason == dispatch.Person && i.State != issue.Todo {
			now = "with " + cmp.Or(strings.Join(i.Assignees, ", "), "nobody")
		}
		title := readable.Clip(firstLine(i.Title), titleWidth)
		rows = append(rows, []string{i.Key, string(i.State), strconv.Itoa(i.Runs), title, cmp.Or(i.Problem, now)})
	}
	table(w, rows)
}

func writeIssue(w io.Writer, i api.Issue) {
	fmt.Fprintf(w, "%s: %s\n\n", i.Key, firstLine(i.Title))
	var pull string
	if p := i.PullRequest; p != nil {
		pull = fmt.Sprintf("%s (%s)", p.URL, p.State)
	}
	fields(w, [][]string{
		{"Page:", i.URL}, {"Pull request:", pull}, {"State:", i.StateName}, {"Assignees:", strings.Join(i.Assignees, ", ")}, {"Labels:", strings.Join(i.Labels, ", ")},
		{"Agent:", i.Agent}, {"Terminal:", i.Terminal}, {"Workspace:", i.Workspace}, {"Mirror:", readable.Mirror(i.Mirror)}, {"Thread:", i.Thread}, {"Used:", readable.Usage(i.Usage)},
		{"Problem:", i.Problem}, {"Now:", i.Waiting.Detail}, {"What to do:", i.Waiting.Remedy},
	})
	if len(i.History) == 0 {
		return
	}
	rows := [][]string{{"RUN", "ROUND", "OUTCOME", "TERMINAL", "ENDED", "USED"}}
	for _, e := range i.History {
		rows = append(rows, []string{e.Run, strconv.Itoa(e.Round), e.Outcome(), e.Terminal, humanize.Time(e.At), readable.Usage(e.Usage)})
	}
	fmt.Fprintln(w)
	table(w, rows)
	if last := i.History[len(i.History)-1]; last.Message != "" {
		fmt.Fprintf(w, "\n%s\n", indent(last.Message))
	}
}
