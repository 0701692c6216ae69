package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"agentsctl/domain/event"
	"agentsctl/transport/api"
	"agentsctl/transport/readable"
)

func (a *app) eventsCommand() *cobra.Command {
	var follow bool
	cmd := a.command("events [ID]", "Print the history of a plan, of an issue, or of all", "agentsctl events k3v9\nagentsctl events -f",
		func(ctx context.Context, args []string) error {
			var request api.ListEvents
			if len(args) > 0 {
				request.Plan = &api.Ref{ID: args[0]}
			}
			out := bufio.NewWriter(a.stdout)
			err := a.printEvents(ctx, out, request, follow)
			array[event.Event]{a, out}.end(err)
			return errors.Join(err, out.Flush())
		})
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until Ctrl-C, or until the plan has ended or the issue is closed")
	return cmd
}

func (a *app) printEvents(ctx context.Context, out *bufio.Writer, request api.ListEvents, follow bool) error {
	const longPoll = 10 * time.Second
	for {
		list, err := call(ctx, a, api.ListAllEvents, request)
		if err != nil {
			return err
		}
		var shown []string
		for _, e := range list.Events {
			request.After = e.Seq
			if a.json {
				array[event.Event]{a, out}.add(e)
				continue
			}
			if e.By != "" {
				e.Message = "(by " + e.By + ") " + e.Message
			}
			message := strings.ReplaceAll(readable.Text(e.Message), "\n", "\n    ")
			fmt.Fprintf(out, "%s  %-12s  %-18s  %s\n", e.At.Local().Format(time.DateTime), e.Owner, e.Type, message)
			shown = append(shown, message)
		}
		if err := out.Flush(); err != nil {
			return err
		}
		a.remind(strings.Join(shown, "\n"))
		if !list.More && (!follow || list.Ended) {
			return nil
		}
		request.Wait = longPoll
	}
}
