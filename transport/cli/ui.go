package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
	"agentsctl/domain/plan"
	"agentsctl/domain/work"
	"agentsctl/transport/api"
	"agentsctl/transport/readable"
	"agentsctl/transport/web"
)

func (a *app) uiCommand() *cobra.Command {
	var address string
	cmd := a.command("ui", "Serve a live dashboard to a browser on this machine",
		"agentsctl ui\nagentsctl --context cluster/admin.yaml ui --listen 127.0.0.1:7480",
		func(ctx context.Context, _ []string) error { return a.serveDashboard(ctx, address) })
	cmd.Long = cmd.Short + ".\n\nIt prints a link that works once, and acts with your credential until Ctrl-C."
	cmd.Flags().StringVar(&address, "listen", "127.0.0.1:0", "the loopback `ADDRESS` to serve on; port 0 is any that is free")
	return cmd
}

// dashboardLink is the JSON of `ui`.
type dashboardLink struct {
	URL string `json:"url"`
}

func (a *app) serveDashboard(ctx context.Context, address string) error {
	if host, _, _ := net.SplitHostPort(address); !web.IsLoopback(host) {
		return fault.New(fault.Invalid, "--listen %s is not a loopback address with a port; give one such as 127.0.0.1:7480, and from another machine use `ssh -L`", address)
	}
	// Serve the dashboard even if the cluster is unavailable, since the page shows that. Any other error, such as a refused
	// credential, is fatal.
	if _, err := call(ctx, a, api.ShowConfig, api.None{}); err != nil && (a.context == "" || !fault.Is(err, fault.Unavailable)) {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%w; choose another port with --listen", err)
	}
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	commands := dashboardCommands{*a}
	commands.json = false
	commands.yes = false
	commands.stdout = a.stderr
	return web.Serve(ctx, listener, a.client, commands, func(link string) {
		if a.printed {
			fmt.Fprintln(a.stderr, "For another browser:", link)
			return
		}
		_ = show(a, dashboardLink{link}, func(w io.Writer) {
			fmt.Fprintf(w, "The dashboard is at %s\nThat link works once. To stop: Ctrl-C\n", link)
			if flag := a.contextFlag(); flag != "" {
				fmt.Fprintln(w, "To any command that it advises, add", flag)
			}
		})
	})
}

// dashboardCommands runs the command line's own commands for the dashboard, each on a copy of
// the app. What they print goes to stderr, as a record of what was done.
type dashboardCommands struct{ app }

var errUnanswered = errors.New("the question has yet to be answered")

// Perform implements web.Commands.
func (d dashboardCommands) Perform(ctx context.Context, action web.Action) (question string, err error) {
	d.ask = func(what string) error {
		if action.Agreed {
			return nil
		}
		question = readable.Text(what)
		return errUnanswered
	}
	if err = d.perform(ctx, action); errors.Is(err, errUnanswered) {
		return question, nil
	}
	return "", err
}

func (a *app) perform(ctx context.Context, action web.Action) error {
	if action.Verb == web.RollBack && issue.IsKey(action.ID) {
		return a.rollBackIssue(ctx, api.IssueRollback{Intent: newIntent(action.ID), Checkpoint: action.Checkpoint})
	}
	p, err := call(ctx, a, api.ShowPlan, api.Ref{ID: action.ID})
	if err != nil {
		return err
	}
	ref := api.Ref{ID: p.ID}
	// The command line does these without asking, but a button is more easily pressed by mistake.
	after := func(question string, do func() error) error {
		if err := a.confirm(ctx, question); err != nil {
			return err
		}
		return do()
	}
	switch action.Verb {
	case web.Start:
		return after(fmt.Sprintf("This starts %s on %s.", p.Name, p.Terminal),
			func() error { return a.drive(ctx, api.StartPlan, api.Drive{Ref: ref}, true) })
	case web.Resume:
		return after(fmt.Sprintf("This goes on with %s on %s, with %s steps complete.", p.Name, p.Terminal, describeProgress(p)),
			func() error { return a.drive(ctx, api.ResumePlan, api.Drive{Ref: ref}, true) })
	case web.Verify:
		return after("This keeps the files as they are, with your edits, and runs only the check of the step that failed.",
			func() error { return a.drive(ctx, api.ResumePlan, api.Drive{Ref: ref, OnlyVerify: true}, true) })
	case web.Say:
		return after("This goes to the latest agent of "+p.Name+", which keeps its files and its thread. If it is running, it is stopped first.",
			func() error { return a.drive(ctx, api.SayToPlan, api.Drive{Ref: ref, Reply: action.Reply}, true) })
	case web.Answer:
		return after(p.Question, func() error { return a.drive(ctx, api.SayToPlan, api.Drive{Ref: ref, Reply: action.Reply}, true) })
	case web.Approve:
		return after(p.Question, func() error { return a.decide(ctx, api.ApprovePlan, p.ID, action.Reply) })
	case web.Reject:
		return after(p.Question, func() error { return a.decide(ctx, api.RejectPlan, p.ID, action.Reply) })
	case web.Pause:
		return after("This lets the current step finish, and starts no other.",
			func() error { return query(ctx, a, api.PausePlan, ref, writeBrief) })
	case web.Cancel:
		return after("This stops "+p.Name+" for good: it can then be neither resumed nor applied. Its sandbox and checkpoints stay.",
			func() error { return a.cancel(ctx, []string{p.ID}) })
	case web.RollBack:
		return a.rollBack(ctx, api.Rollback{Intent: newIntent(p.ID), Target: work.Target{Checkpoint: action.Checkpoint}})
	case web.Apply:
		return a.deliver(ctx, p.ID, api.Apply{}, "")
	case web.Branch:
		return a.deliver(ctx, p.ID, api.Apply{ApplyOptions: plan.ApplyOptions{Branch: checkpoint.BranchPrefix + p.ID}}, "")
	case web.Pull:
		return a.deliver(ctx, p.ID, api.Apply{ApplyOptions: plan.ApplyOptions{Pull: true}}, "")
	}
	return fault.New(fault.Invalid, "the dashboard has no action %q; load the page again", action.Verb)
}

// Diff implements web.Commands.
func (d dashboardCommands) Diff(ctx context.Context, request api.DiffCheckpoints, patch io.Writer) (diff api.Diff, err error) {
	take := func(found api.Diff, writePatch func(io.Writer) error) error {
		diff = found
		if writePatch == nil {
			return nil
		}
		return writePatch(patch)
	}
	if request.From == "" {
		err = d.diffPlan(ctx, api.DiffPlan{Ref: request.Ref, Env: d.environment(), Patch: true}, "", take)
	} else {
		err = diffThrough(ctx, &d.app, api.CompareCheckpoints, request.Ref, request, take)
	}
	return diff, err
}
