package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
)

func (a *app) sessionCommand() *cobra.Command {
	var request api.CloseSession
	closeCommand := a.command("close [NAME]", "Stop a session's containers, and those that belong to no session", "agentsctl session close nightly\nagentsctl session close --all",
		func(ctx context.Context, args []string) error {
			request.Intent = newIntent(strings.Join(args, ""))
			return a.closeSession(ctx, request)
		})
	closeCommand.Flags().BoolVar(&request.All, "all", false, "close every session")
	return group("session", "Stop the containers that a piece of work has started",
		a.command("list", "List the sessions that have running containers or plans", "agentsctl session list",
			func(ctx context.Context, _ []string) error {
				return query(ctx, a, api.ListSessions, api.None{}, writeSessions)
			}),
		closeCommand,
	)
}

// sessionClosed is the JSON of `session close`.
type sessionClosed struct {
	Stopped []string        `json:"stopped"`
	Failed  []api.Unstopped `json:"failed"`
	Spared  []api.Unstopped `json:"spared"`
}

func (a *app) closeSession(ctx context.Context, request api.CloseSession) error {
	preview := request
	preview.DryRun = true
	closed, err := call(ctx, a, api.EndSession, preview)
	if err == nil && len(closed.Stopped) > 0 {
		if err = a.confirm(ctx, "This stops these containers, and whatever runs in them: "+plan.NameSome(closed.Stopped)); err == nil {
			closed, err = callUntilDone(ctx, a, api.EndSession, request)
		}
	}
	if err != nil {
		return err
	}
	err = show(a, sessionClosed{closed.Stopped, closed.Failed, closed.Spared}, func(w io.Writer) {
		if len(closed.Stopped)+len(closed.Failed)+len(closed.Spared) == 0 {
			fmt.Fprintln(w, "No container was running.")
		}
		for _, name := range closed.Stopped {
			fmt.Fprintln(w, "Stopped", name)
		}
		for _, spared := range closed.Spared {
			fmt.Fprintf(w, "Spared %s: %s\n", spared.Name, spared.Reason)
		}
	})
	for _, failed := range closed.Failed {
		err = errors.Join(err, fault.New(fault.Failed, "Stop failed for %s: %s", failed.Name, failed.Reason))
	}
	return err
}

func writeSessions(w io.Writer, sessions []api.Session) {
	if len(sessions) == 0 {
		fmt.Fprintln(w, "No session has anything running. To start one: agentsctl run FILE --session NAME")
		return
	}
	rows := [][]string{{"SESSION", "CONTAINERS", "PLANS"}}
	for _, s := range sessions {
		rows = append(rows, []string{cmp.Or(s.Name, "(none)"), cmp.Or(plan.NameSome(s.Containers), "-"), cmp.Or(plan.NameSome(s.Plans), "-")})
	}
	table(w, rows)
}
