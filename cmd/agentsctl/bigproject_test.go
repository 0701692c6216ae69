//go:build integration && release

package main

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"agentsctl/deploy/testbed/planefake"
)

var wholeLoad = flag.Bool("plane.whole", false, "start and finish all 50 issues under Plane's own rate limit, which takes a quarter of an hour")

// Unless the whole load is asked for, the issues are started while the limit is out of reach. A new
// controller then has to find them among the others, and to report on some, within the limit.
func TestABigPlaneProjectKeepsWithinTheRateLimit(t *testing.T) {
	const inFlight = 50
	b := newBed(t)
	plane := b.Plane()
	p, finished := newBoard(b, "GW", plane), 5
	plane.Seed(5000-inFlight, "backlog")
	config := scriptedAgent + fmt.Sprintf("terminals: {local: {concurrency: %d}}\nprojects:\n", inFlight) + p.project("agent: script")
	config = strings.Replace(config, "sleep 0.1", "sleep 2", 1)
	byDefault := strings.Replace(config, "    poll: 50ms\n", "", 1)
	if *wholeLoad {
		plane.Server.SetRateLimit(planefake.RealRateLimit)
		config, finished = byDefault, inFlight
	}
	b.Configure(config)
	b.Must("project", "setup", "GW")
	server, began := b.Server(), time.Now()
	var items []int
	for range inFlight {
		items = append(items, p.queue("Work"))
	}
	eachReaches := func(state string, items []int) {
		for count := range items {
			b.Until("another is in "+state, func() bool {
				return len(slices.DeleteFunc(slices.Clone(items), func(n int) bool { return p.Item(n).State != state })) > count
			})
		}
		t.Logf("%d in %s after %s and %d requests", len(items), state, time.Since(began).Round(time.Second), len(plane.Server.Requests()))
	}
	eachReaches("in_progress", items)
	from := 0
	if !*wholeLoad {
		server.Kill()
		b.Configure(byDefault)
		plane.Server.Advance(time.Hour)
		plane.Server.SetRateLimit(planefake.RealRateLimit)
		from = len(plane.Server.Requests())
		b.Server()
	}
	measured := time.Now()
	b.Until("a minute has passed", func() bool { return time.Since(measured) > time.Minute })
	equal(t, "in flight", len(b.Status().Inflight), inFlight)
	t.Logf("%d requests in all after a minute with %d in flight", len(plane.Server.Requests()), inFlight)
	for _, n := range items[:finished] {
		p.answer(n, 1, "[review]")
	}
	eachReaches("review", items[:finished])

	requests, busiest, first := plane.Server.Requests()[from:], 0, 0
	for last, request := range requests {
		for request.At.Sub(requests[first].At) >= time.Minute {
			first++
		}
		busiest = max(busiest, last-first+1)
		equal(t, "a request was refused for its rate", request.Status == http.StatusTooManyRequests, false)
	}
	t.Logf("at most %d requests in a minute", busiest)
	if busiest >= planefake.RealRateLimit {
		t.Error("that is not under the limit")
	}
}
