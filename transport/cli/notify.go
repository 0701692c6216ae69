package cli

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"agentsctl/domain/fault"
	"agentsctl/domain/preflight"
	"agentsctl/transport/api"
)

func (a *app) notifyCommand() *cobra.Command {
	return group("notify", "Try the receivers of notices",
		a.command("test", "Send a test notice to each receiver in the config", "agentsctl notify test", a.tryReceivers))
}

func (a *app) tryReceivers(ctx context.Context, _ []string) error {
	findings, err := call(ctx, a, api.TryReceivers, api.Trial{Env: a.environment()})
	if err != nil {
		return err
	}
	var rows [][]string
	var failed []string
	for _, f := range findings {
		rows = append(rows, []string{string(f.Outcome), f.Subject, f.Detail})
		if f.Outcome == preflight.Failed {
			failed = append(failed, f.Subject)
		}
	}
	if err := show(a, findings, func(w io.Writer) { table(w, rows) }); err != nil || len(failed) == 0 {
		return err
	}
	return fault.New(fault.Failed, "the notice did not reach %s; fix that, and run this again", strings.Join(failed, ", "))
}
