package web

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"agentsctl/domain/issue"
	"agentsctl/transport/api"
)

// mostSlots is the most slots that a terminal's card draws individually.
const mostSlots = 32

// machines is the nodes, the terminals and their work.
type machines struct {
	// plans are newest first. items has the issues that are not closed.
	plans []api.Plan
	items []api.Issue

	Status    api.Status
	Cluster   api.Cluster
	Terminals []terminalCard
	Flights   []flight
	// Slots is the sum over all terminals.
	Slots int
}

type terminalCard struct {
	api.Terminal
	// Slots says, for each slot, whether it is taken. It is empty if there are too many to draw.
	Slots []bool
}

type flight struct {
	api.Flight
	Launching bool
	// Owner names the run's plan or issue, and Link is the owner's page.
	Owner, Link string
}

func ownerLink(id string) string {
	if issue.IsKey(id) {
		return "issues/" + id
	}
	return "plans/" + id
}

func readMachines(ctx context.Context, c *api.Client) (m machines, err error) {
	calls, ctx := errgroup.WithContext(ctx)
	calls.Go(func() (err error) { m.Status, err = api.ShowStatus.Call(ctx, c, api.None{}); return err })
	calls.Go(func() (err error) { m.Cluster, err = api.ShowCluster.Call(ctx, c, api.None{}); return err })
	calls.Go(func() (err error) { m.plans, err = api.ListPlans.Call(ctx, c, api.None{}); return err })
	calls.Go(func() (err error) { m.items, err = api.ListAllIssues.Call(ctx, c, api.ListIssues{}); return err })
	err = calls.Wait()
	slices.Reverse(m.plans)
	m.drawTerminals()
	m.nameFlights()
	return m, err
}

// drawTerminals makes a card for each terminal, and puts the terminals with problems first.
func (m *machines) drawTerminals() {
	for _, t := range m.Status.Terminals {
		card := terminalCard{Terminal: t}
		for slot := 0; slot < t.Concurrency && t.Concurrency <= mostSlots; slot++ {
			card.Slots = append(card.Slots, slot < t.Running)
		}
		m.Terminals = append(m.Terminals, card)
		m.Slots += t.Concurrency
	}
	order := []tone{bad, warn, good, quiet}
	slices.SortStableFunc(m.Terminals, func(a, b terminalCard) int {
		stem := func(name string) string { return strings.TrimRight(name, "0123456789") } // So that node2 is before node10.
		return cmp.Or(slices.Index(order, toneOf(a.State))-slices.Index(order, toneOf(b.State)), cmp.Compare(stem(a.Name), stem(b.Name)), len(a.Name)-len(b.Name))
	})
}

// nameFlights lists the runs with their owners' names, oldest first.
func (m *machines) nameFlights() {
	names := map[string]string{}
	for _, p := range m.plans {
		names[p.ID] = p.Name
	}
	for _, i := range m.items {
		names[i.Key] = i.Key + " " + i.Title
	}
	for n, f := range slices.Concat(m.Status.Inflight, m.Status.Launching) {
		owner := strings.TrimSuffix(f.Run, "-"+shortID(f.Run))
		m.Flights = append(m.Flights, flight{f, n >= len(m.Status.Inflight), cmp.Or(names[owner], owner), ownerLink(owner)})
	}
	slices.SortFunc(m.Flights, func(a, b flight) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Run, b.Run)) })
}

type fleetPage struct {
	machines
	// Terminal is the one whose runs are listed; empty for all.
	Terminal string
	Paging   paging
}

func (fleetPage) heading() heading { return heading{"fleet", "Fleet", "fleet"} }

func fleet(r *http.Request) loader {
	return func(ctx context.Context, c *api.Client) (content, error) {
		m, err := readMachines(ctx, c)
		page := fleetPage{machines: m, Terminal: r.URL.Query().Get("terminal")}
		page.Flights = slices.DeleteFunc(page.Flights, func(f flight) bool { return page.Terminal != "" && f.Terminal != page.Terminal })
		page.Flights, page.Paging = paginate(page.Flights, r.URL, rowsPerPage, 0)
		return page, err
	}
}
