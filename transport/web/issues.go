package web

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/issue"
	"agentsctl/domain/run"
	"agentsctl/transport/api"
)

// stateOrder lists the states that need a person's attention first.
var stateOrder = []issue.State{issue.Waiting, issue.Review, issue.InProgress, issue.Todo, issue.Backlog, issue.Done, issue.Gone}

type issuesPage struct {
	Groups []stateGroup
	Filter filter
	Paging paging
	// Unused says that there is no issue at all, whatever the filter.
	Unused bool
}

// stateGroup counts and sums all of a state's issues, and lists those on this page.
type stateGroup struct {
	State  string
	Count  int
	Usage  run.Usage
	Issues []api.Issue
}

func (issuesPage) heading() heading { return heading{"issues", "Issues", "issues"} }

func issueList(r *http.Request) loader {
	return func(ctx context.Context, c *api.Client) (content, error) {
		issues, err := api.ListAllIssues.Call(ctx, c, api.ListIssues{All: true})
		page := issuesPage{Unused: len(issues) == 0}
		issues, page.Filter = narrow(issues, r.URL, func(i api.Issue) (string, string) {
			return string(i.State), strings.Join([]string{i.Key, i.Title, i.Terminal, i.Agent}, " ")
		})
		slices.SortStableFunc(issues, func(a, b api.Issue) int { return slices.Index(stateOrder, a.State) - slices.Index(stateOrder, b.State) })
		var shown []api.Issue
		shown, page.Paging = paginate(issues, r.URL, rowsPerPage, 0)
		for _, state := range stateOrder {
			group := stateGroup{State: string(state), Issues: slices.DeleteFunc(slices.Clone(shown), func(i api.Issue) bool { return i.State != state })}
			for _, i := range issues {
				if i.State == state {
					group.Count, group.Usage = group.Count+1, group.Usage.Plus(i.Usage)
				}
			}
			if len(group.Issues) > 0 {
				page.Groups = append(page.Groups, group)
			}
		}
		return page, err
	}
}

type issuePage struct {
	api.Issue
	// Need has an empty Kind if the issue needs nobody's attention.
	Need need
	// Before has the checkpoints that follow no run in the history.
	Before   []timelineCheckpoint
	Timeline []round
	Log      logPanel
}

func (p issuePage) heading() heading { return heading{"issue", p.Key, "issues"} }

// round is one run on an issue's timeline, with the checkpoints that follow it.
type round struct {
	issue.Entry
	Said    string
	Tone    tone
	LogLink string
	Marks   []timelineCheckpoint
}

func issueTimeline(r *http.Request) loader {
	log := newLogReader(r.URL)
	return func(ctx context.Context, c *api.Client) (content, error) {
		current, err := api.ShowIssue.Call(ctx, c, api.Ref{ID: r.PathValue("id")})
		if err != nil {
			return nil, err
		}
		records, err := api.ListCheckpoints.Call(ctx, c, api.Ref{ID: current.Key})
		page := issuePage{Issue: current, Log: log.read(ctx, c, current.Key)}
		page.Need, _ = issueNeed(current)
		for _, entry := range current.History {
			each := round{Entry: entry, Said: entryMessage(entry), Tone: good, LogLink: linkTo(r.URL, "run", shortID(entry.Run))}
			switch entry.Tag {
			case "":
				each.Tone = bad
			case issue.TagQuestion, issue.TagBlocked:
				each.Tone = warn
			default:
			}
			page.Timeline = append(page.Timeline, each)
		}
		// Each checkpoint goes under the last run that came before it.
		since := ""
		for _, record := range records {
			if record.Kind == checkpoint.PreExecute { // This checkpoint starts a new workspace.
				since = ""
			}
			marks := &page.Before
			for n := range page.Timeline {
				if each := &page.Timeline[n]; each.Run == record.StepName || each.At.Before(record.CreatedAt) {
					marks = &each.Marks
				}
			}
			*marks = append(*marks, timelineCheckpoint{Record: record, Since: since, RollBack: &button{Verb: RollBack, ID: current.Key, Checkpoint: record.ID}})
			since = cmp.Or(record.Follows, record.ID)
		}
		return page, err
	}
}
