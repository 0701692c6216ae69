package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"agentsctl/domain/plan"
	"agentsctl/transport/api"
	"agentsctl/transport/readable"
)

// waitsForPerson is the error of a command whose plan has stopped to ask something.
type waitsForPerson struct{ error }

func (a *app) sayCommand() *cobra.Command {
	var detach bool
	cmd := a.command("say ID TEXT|-", "Give a plan's agent a follow-up, an answer or a correction",
		`agentsctl plan say k3v9 "also update the changelog"`+"\nagentsctl plan say k3v9 - --detach < notes.md",
		func(ctx context.Context, args []string) error {
			text, err := readPrompt(args[1])
			if err != nil {
				return err
			}
			a.sumsUp = true
			return a.drive(ctx, api.SayToPlan, api.Drive{Ref: api.Ref{ID: args[0]}, Reply: plan.Reply{Text: text}}, detach)
		})
	cmd.Long = cmd.Short + ".\n\nIt goes to the latest agent's step, which keeps its files and its thread. An agent that is running is stopped first.\n" +
		"That step's check, and later reviews and approvals, must pass again. Scripts that have completed are not repeated."
	cmd.Flags().BoolVarP(&detach, "detach", "d", false, "return as soon as the message is stored")
	return cmd
}

func (a *app) approveCommand() *cobra.Command {
	var reply plan.Reply
	cmd := a.command("approve ID", "Pass the step at which a plan waits for approval, and return at once", "agentsctl plan approve k3v9",
		func(ctx context.Context, args []string) error { return a.decide(ctx, api.ApprovePlan, args[0], reply) })
	cmd.Flags().StringVarP(&reply.Text, "message", "m", "", "the `TEXT` that becomes the step's message")
	return cmd
}

func (a *app) rejectCommand() *cobra.Command {
	var reply plan.Reply
	cmd := a.command("reject ID", "Fail the step at which a plan waits for approval, and return at once", `agentsctl plan reject k3v9 -m "keep the old flag"`,
		func(ctx context.Context, args []string) error { return a.decide(ctx, api.RejectPlan, args[0], reply) })
	cmd.Long = cmd.Short + ".\n\nWith `retry_from`, the plan goes back to that step with your reason. Without, it is errored."
	cmd.Flags().StringVarP(&reply.Text, "message", "m", "", "your reason, as `TEXT`")
	return cmd
}

// decide approves or rejects. It succeeds once that is stored, whatever then becomes of the plan.
func (a *app) decide(ctx context.Context, route api.Route[api.Drive, api.Driven], id string, reply plan.Reply) error {
	driven, err := call(context.WithoutCancel(ctx), a, route, api.Drive{Ref: api.Ref{ID: id}, Reply: reply, Env: a.environment()})
	if err != nil {
		return err
	}
	return query(ctx, a, api.ShowPlan, api.Ref{ID: driven.Plan.ID}, writeBrief)
}

// attended reports whether a person is there to be asked. --yes approves nothing: an approval is a person's own.
func (a *app) attended() bool {
	return !a.json && !a.yes && term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(a.stderr.Fd()))
}

// askPerson puts a plan's question to the person at the TTY, and passes the reply on. It reports false if they leave the plan waiting.
func (a *app) askPerson(ctx context.Context, p api.Plan) (replied bool, err error) {
	route, request := api.SayToPlan, api.Drive{Ref: api.Ref{ID: p.ID}, Env: a.environment(), Reply: plan.Reply{AskedAt: p.AskedAt}}
	fmt.Fprintf(a.stderr, "\n%s\n", readable.Text(describeQuestion(p)))
	prompt := "Your answer (Enter leaves it waiting): "
	if p.Needs == plan.NeedsApproval {
		if p.Source != "" {
			a.showChanges(ctx, p.ID)
		}
		prompt = "Approve? [y/n, Enter leaves it waiting] "
	}
	text, err := a.readLine(ctx, prompt)
	switch {
	case p.Needs == plan.NeedsAnswer:
		request.Reply.Text = text
	case isYes(text):
		route = api.ApprovePlan
	case strings.EqualFold(text, "n") || strings.EqualFold(text, "no"):
		route = api.RejectPlan
		text, err = a.readLine(ctx, "Why not? ")
		request.Reply.Text = text
	default:
		text = ""
	}
	if err != nil || text == "" {
		return false, nil //nolint:nilerr // Ctrl-C at the question only leaves the plan waiting.
	}
	_, err = call(context.WithoutCancel(ctx), a, route, request)
	return err == nil, err
}

func describeQuestion(p api.Plan) string {
	if p.Needs == plan.NeedsAnswer {
		return "The agent asks:\n" + indent(p.Question)
	}
	return "The plan asks:\n" + indent(p.Question)
}

// writeFollowUps lists what people have said to a plan's steps.
func writeFollowUps(w io.Writer, p api.Plan) {
	heading := "\nFollow-ups:\n"
	for _, step := range p.Steps {
		for _, said := range step.FollowUps {
			fmt.Fprintf(w, "%s    to %s: %s\n", heading, step.Name, readable.Clip(firstLine(readable.Text(said.Text)), 2*messageWidth))
			heading = ""
		}
	}
}
