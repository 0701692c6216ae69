package web

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
	"agentsctl/transport/readable"
)

type plansPage struct {
	Plans  []api.Plan
	Filter filter
	Paging paging
	Unused bool
}

func (plansPage) heading() heading { return heading{"plans", "Plans", "plans"} }

func planList(r *http.Request) loader {
	return func(ctx context.Context, c *api.Client) (content, error) {
		plans, err := api.ListPlans.Call(ctx, c, api.None{})
		page := plansPage{Unused: len(plans) == 0}
		slices.Reverse(plans)
		plans, page.Filter = narrow(plans, r.URL, func(p api.Plan) (string, string) {
			return readable.State(p), strings.Join([]string{p.ID, p.Name, p.Terminal}, " ")
		})
		page.Plans, page.Paging = paginate(plans, r.URL, rowsPerPage, 0)
		return page, err
	}
}

type planPage struct {
	api.Plan
	Buttons []button
	// Before has the checkpoints that come before the first step.
	Before   []timelineCheckpoint
	Timeline []stage
	Paging   paging
	Log      logPanel
}

func (p planPage) heading() heading { return heading{"plan", readable.Text(p.Name), "plans"} }

// stage is a step, with the checkpoints that were taken in it or after it.
type stage struct {
	api.Step
	Number       int
	Took, Script string
	// LogLink is the link to the log of the step's last run.
	LogLink string
	Marks   []timelineCheckpoint
}

func planTimeline(r *http.Request) loader {
	log := newLogReader(r.URL)
	return func(ctx context.Context, c *api.Client) (content, error) {
		p, err := api.ShowPlan.Call(ctx, c, api.Ref{ID: r.PathValue("id")})
		if err != nil {
			return nil, err
		}
		records, err := api.ListCheckpoints.Call(ctx, c, api.Ref{ID: p.ID})
		if err != nil {
			return nil, err
		}
		page, marks := planPage{Plan: p, Buttons: buttonsFor(p), Log: log.read(ctx, c, p.ID)}, planMarks(p, records)
		var steps []api.Step
		steps, page.Paging = paginate(p.Steps, r.URL, rowsPerPage, p.LastCompletedStep+1)
		if page.Paging.First == 1 {
			page.Before = marks[-1]
		}
		for n, step := range steps {
			index := page.Paging.First - 1 + n
			s := stage{Step: step, Number: index + 1, Marks: marks[index]}
			if step.Skipped {
				s.Took = "skipped"
			} else if step.State == plan.Complete {
				s.Took = plan.Elapsed(step.EndedAt.Sub(step.StartedAt)).String()
			}
			if step.Spec != nil {
				_, s.Script, _ = strings.Cut(strings.ReplaceAll(step.Spec.Describe(index), "\n     ", "\n"), "\n")
			}
			if index == p.LastCompletedStep+1 && p.Run != "" {
				s.LogLink = linkTo(r.URL, "run", "")
			} else if step.Run != "" {
				s.LogLink = linkTo(r.URL, "run", shortID(step.Run))
			}
			page.Timeline = append(page.Timeline, s)
		}
		return page, nil
	}
}

// timelineCheckpoint is a checkpoint on a timeline.
type timelineCheckpoint struct {
	checkpoint.Record
	// Since is the checkpoint that this one follows, if that checkpoint still exists.
	Since string
	// Current marks the checkpoint from which a resume would continue.
	Current  bool
	RollBack *button
}

// planMarks groups a plan's checkpoints by their step's index.
func planMarks(p api.Plan, records []checkpoint.Record) map[int][]timelineCheckpoint {
	marks, after := map[int][]timelineCheckpoint{}, map[int]string{}
	for _, r := range records {
		m := timelineCheckpoint{Record: r, Since: after[r.LastCompleted], Current: r.ID == p.LastCheckpointID}
		switch r.Kind {
		case checkpoint.PreExecute, checkpoint.Step:
			m.Since, after[r.LastCompleted] = after[r.LastCompleted-1], r.ID
		case checkpoint.PreApply: // It holds paths of the source, not the sandbox.
			m.Since = ""
		default:
		}
		if r.Kind != checkpoint.PreApply && p.State != plan.Applied && p.State != plan.Cancelled {
			m.RollBack = &button{Verb: RollBack, ID: p.ID, Checkpoint: r.ID}
		}
		marks[r.Step] = append(marks[r.Step], m)
	}
	return marks
}
