package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"agentsctl/domain/plan"
	"agentsctl/transport/api"
	"agentsctl/transport/readable"
)

// messageWidth is how much of a step's message fits in a table.
const messageWidth = 60

// nextAction suggests what a person is likely to want to do next with a plan.
func nextAction(p api.Plan) string {
	switch {
	case p.Phase == plan.Action && p.State == plan.Queued:
		return "To start it: agentsctl plan start " + p.ID
	case p.Phase == plan.Strategize && p.State == plan.Complete:
		return "To run the proposed steps: agentsctl plan start " + p.ID
	case p.Needs != "":
		return describeQuestion(p) + "\n" + p.Needs.Advice(p.ID)
	case p.State == plan.Complete && p.Source == "":
		return "Nothing is left to run. The result is in " + p.Sandbox + " on " + p.Terminal
	case p.State == plan.Complete:
		return "Nothing is left to run.\n" + plan.ToApply(p.ID)
	case p.State == plan.Queued && p.Source != "" && p.Phase == plan.Execute && p.LastCompletedStep+1 == p.TotalSteps:
		return plan.ToApply(p.ID)
	case p.Applied != nil:
		return p.Applied.Message
	case p.State == plan.Cancelled && p.Run != "":
		return "Its run " + p.Run + " is not yet confirmed stopped: " + p.Waiting
	case p.State == plan.Cancelled || p.State == plan.Constrained:
		return p.Error
	case p.Moving():
		return "To watch it: agentsctl logs -f " + p.ID
	}
	return plan.ToGoOn(p.ID)
}

func writeBrief(w io.Writer, p api.Plan) {
	fmt.Fprintf(w, "plan %s (%s) is %s\n", p.ID, p.Name, readable.State(p))
	if next := nextAction(p); next != "" {
		fmt.Fprintln(w, next)
	}
}

func describeProgress(p api.Plan) string {
	return fmt.Sprintf("%d/%d", p.LastCompletedStep+1, p.TotalSteps)
}

func writePlans(w io.Writer, plans []api.Plan) {
	if len(plans) == 0 {
		fmt.Fprintln(w, "There are no plans. To run one: agentsctl run FILE")
		return
	}
	rows := [][]string{{"ID", "NAME", "STATE", "STEPS", "TERMINAL", "CREATED"}}
	for _, p := range plans {
		rows = append(rows, []string{p.ID, p.Name, readable.State(p), describeProgress(p), p.Terminal, humanize.Time(p.CreatedAt)})
	}
	table(w, rows)
}

func writePlan(w io.Writer, p api.Plan) {
	writeSteps(w, p)
	writeFollowUps(w, p)
	if message := lastMessage(p); message != "" && p.Needs != plan.NeedsAnswer {
		fmt.Fprintf(w, "\n%s\n", message)
	}
	writeThreads(w, p)
	if next := cmp.Or(p.Error, nextAction(p)); next != "" {
		fmt.Fprintf(w, "\n%s\n", next)
	}
}

// lastMessage returns the whole of what the latest agent said of its work, and its reviewers after it, under their names; empty if none has said anything.
func lastMessage(p api.Plan) string {
	var said []string
	for _, step := range slices.Backward(p.Steps) {
		if step.Agent == "" || step.Message == "" {
			continue
		}
		said = slices.Insert(said, 0, step.Agent+" said:\n"+indent(step.Message))
		if step.Kind != plan.ReviewStep {
			break
		}
	}
	return strings.Join(said, "\n\n")
}

func writeSteps(w io.Writer, p api.Plan) {
	table(w, slices.DeleteFunc([][]string{
		{"Plan", p.ID + " (" + p.Name + ")"},
		{"State", readable.State(p) + ", " + describeProgress(p) + " steps complete"},
		{"Waiting", p.Waiting},
		{"Goal", p.Goal},
		{"Terminal", p.Terminal},
		{"Source", p.Source},
		{"Sandbox", p.Sandbox},
		{"Mirror", readable.Mirror(p.Mirror)},
		{"Used", readable.Usage(p.Usage)},
	}, func(row []string) bool { return row[1] == "" }))
	if len(p.Steps) == 0 {
		return
	}
	fmt.Fprintln(w)
	if p.Phase == plan.Strategize {
		for i, step := range p.Steps {
			fmt.Fprintln(w, step.Spec.Describe(i))
		}
		return
	}

	rows := [][]string{{"#", "STEP", "STATE", "TOOK", "MESSAGE"}}
	for i, step := range p.Steps {
		state, took := string(step.State), ""
		if step.Failure != "" {
			state += " (" + step.Failure.Describe(step.FailedVerify) + ")"
		} else if len(step.Denied) > 0 {
			state += " (with denials)"
		}
		if step.Skipped {
			state = "skipped"
		} else if step.State == plan.Complete {
			took = plan.Elapsed(step.EndedAt.Sub(step.StartedAt)).String()
		}
		if step.Kind == plan.RunStep { // An agent puts its summary on the first line, and a command on the last.
			step.Message = step.Message[strings.LastIndex(step.Message, "\n")+1:]
		}
		message := readable.Clip(firstLine(readable.Text(cmp.Or(step.Detail, step.Message))), messageWidth)
		rows = append(rows, []string{strconv.Itoa(i + 1), step.Name, state, took, message})
	}
	table(w, rows)
}

func writeResumePreview(w io.Writer, o plan.ResumePreview) {
	if !o.Eligible {
		fmt.Fprintf(w, "The plan would not be resumed: %s\n", o.Reason)
		return
	}
	fmt.Fprintf(w, "The plan would go on with step %d of %d\n", o.NextStep+1, o.TotalSteps)
	if o.CheckpointID != "" {
		fmt.Fprintf(w, "Last checkpoint: %s (decision %s)\n", o.CheckpointID, cmp.Or(o.DecisionID, "none yet"))
	}
}
