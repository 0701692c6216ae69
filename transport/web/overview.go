package web

import (
	"context"
	"fmt"
	"net/http"

	"agentsctl/domain/issue"
	"agentsctl/domain/run"
	"agentsctl/transport/api"
)

// How much of each list the overview shows.
const (
	shownTerminals = 6
	shownFlights   = 8
)

type overviewPage struct {
	machines
	Needs  []need
	Paging paging
	// Running and AllTerminals are the full counts, since the page shows only the start of each list.
	Running, AllTerminals int
	HeldUp                int
	Today                 run.Usage
	// Unused says that there has been no work yet.
	Unused bool
}

func (p overviewPage) heading() heading {
	title := "Overview"
	if p.Paging.Total > 0 {
		title = fmt.Sprintf("(%d) Overview", p.Paging.Total)
	}
	return heading{"overview", title, "overview"}
}

func overview(r *http.Request) loader {
	return func(ctx context.Context, c *api.Client) (content, error) {
		m, err := readMachines(ctx, c)
		if err != nil {
			return nil, err
		}
		page := overviewPage{machines: m, Running: len(m.Flights), AllTerminals: len(m.Terminals), HeldUp: len(m.Status.Waiting)}
		page.Unused = len(m.plans)+len(m.items)+len(m.Status.Projects) == 0
		page.Terminals, page.Flights = m.Terminals[:min(len(m.Terminals), shownTerminals)], m.Flights[:min(len(m.Flights), shownFlights)]
		for _, project := range m.Status.Projects {
			page.HeldUp, page.Today = page.HeldUp+project.Queued, page.Today.Plus(project.Today)
		}
		page.Needs, page.Paging = paginate(needs(m), r.URL, needsPerPage, 0)
		for n, each := range page.Needs {
			if each.item.State != issue.Waiting {
				continue
			}
			if item, err := api.ShowIssue.Call(ctx, c, api.Ref{ID: each.item.Key}); err == nil { // Lists have no history.
				page.Needs[n], _ = issueNeed(item)
			}
		}
		return page, nil
	}
}
