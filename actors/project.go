package actors

import (
	"reflect"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/dispatch"
	"agentsctl/domain/issue"
	"agentsctl/transport/tracker"
	"agentsctl/transport/tracker/drivers"
)

type (
	// itemChanged carries the key of an item whose record has.
	itemChanged string
	// reconfigure says that the config may have changed.
	reconfigure struct{}
)

const (
	// lanes is how many of a project's items may be read at once, and how many written.
	lanes = 4
	// longestRest, in polls, bounds the pause after a request about an item has failed.
	longestRest = 8
	// longestDoubt bounds the wait for a write that an earlier leader may have had under way.
	longestDoubt = 5 * time.Second
)

// Tracker returns the way to a project's tracker. It makes no request.
func (t *Tree) Tracker(name string, project config.Project) tracker.Tracker {
	project.Name = name
	return drivers.Tracker(project, &t.clients)
}

// Forge is Tracker for a project's pull requests; nil if it has none.
func (t *Tree) Forge(name string, project config.Project) tracker.Forge {
	project.Name = name
	return drivers.Forge(project, &t.clients)
}

// projectActor makes every request to one project's tracker and forge, none of them in its mailbox.
type projectActor struct {
	tree *Tree
	*life
	name   string
	config config.Config
	alarm  alarm
	batch  batcher
	visit
}

// visit is what is known of the tracker under one set of settings. Losing it costs a full poll.
type visit struct {
	desk   desk
	status ProjectStatus
	cursor cursor
	vigil  *vigil
	// pollAt is zero while a poll is under way, and so is watchAt. Neither waits for the other.
	pollAt, watchAt time.Time
	items           map[string]*pending
	// busy counts the lanes in use, by whether they write.
	busy map[bool]int
}

// pending is an item that has a chore, or has just failed one.
type pending struct {
	chore issue.Chore
	busy  bool
	// doubtful says that its first write may have been tried before.
	doubtful bool
	failure  error
	failures int
	restsTo  time.Time
}

func (a *projectActor) Receive(c actor.Context) {
	if !receive(&a.life, a.tree, c) {
		return
	}
	switch message := c.Message().(type) {
	case *actor.Started, reconfigure:
		a.configure()
	case itemChanged:
		a.load(string(message))
	}
	if a.batch.due(a.life, c.Message()) && a.items != nil {
		a.work(time.Now())
	}
}

func (a *projectActor) configure() {
	was := a.config
	ok(a.Store.View(func(tx *cluster.Tx) error { a.config = a.Store.Config(tx); return nil }))
	settings, configured := a.config.Projects[a.name]
	if !configured || reflect.DeepEqual(was, a.config) || !ok(a.Store.ChangeLiveIssues(a.name, (*issue.Machine).Settle)) {
		return
	}
	if reflect.DeepEqual(was.Projects[a.name], settings) {
		return
	}
	a.end() // What is under way was begun with other settings.
	a.life = a.newLife(a.self)
	now := time.Now()
	a.visit = visit{
		desk:   desk{Store: a.Store, name: a.name, settings: settings, tracker: a.Tracker(a.name, settings), forge: a.Forge(a.name, settings)},
		pollAt: now, items: map[string]*pending{}, busy: map[bool]int{},
	}
	if a.desk.forge != nil {
		a.watchAt, a.vigil = now, &vigil{owed: map[string]int{}}
	}
	keys, err := a.Store.LiveKeys(a.name, nil)
	ok(err)
	for _, key := range keys {
		if item := a.load(key); item.chore.Write != nil || item.chore.Proposal != nil {
			item.doubtful, item.restsTo = true, now.Add(min(settings.Poll.Duration, longestDoubt))
		}
	}
}

func (a *projectActor) load(key string) *pending {
	item := a.items[key]
	if item == nil {
		item = &pending{}
	}
	ok(a.Store.View(func(tx *cluster.Tx) error { item.chore = a.Store.LoadIssue(tx, key).Chore(); return nil }))
	if a.items != nil && !item.chore.At.IsZero() {
		a.items[key] = item
	}
	return item
}

// work begins whatever is due and has a lane.
func (a *projectActor) work(now time.Time) {
	if !a.pollAt.IsZero() && !a.pollAt.After(now) {
		a.poll()
	}
	if !a.watchAt.IsZero() && !a.watchAt.After(now) {
		a.watch()
	}
	next, status := dispatch.Sooner(a.pollAt, a.watchAt), a.status
	status.Items = map[string]string{}
	var due []string
	for key, item := range a.items {
		resting := item.restsTo.After(now)
		// An item whose reading failed gives up its seat, and with it the chore, until it has rested.
		if item.failure != nil && (resting || item.chore.Write != nil || item.chore.Proposal != nil) {
			status.Items[key] = item.failure.Error()
		}
		switch {
		case item.busy:
		case resting:
			next = dispatch.Sooner(next, item.restsTo)
		case item.chore.At.IsZero():
			delete(a.items, key)
		case item.chore.At.After(now):
			next = dispatch.Sooner(next, item.chore.At)
		default:
			due = append(due, key)
		}
	}
	slices.SortFunc(due, func(x, y string) int { return a.items[x].chore.Before(a.items[y].chore) })
	for _, key := range due {
		if item := a.items[key]; a.busy[item.chore.Write != nil] < lanes {
			a.begin(key, item)
		}
	}
	a.alarm.set(a.life, next)
	a.publishProject(a.name, status)
}

func (a *projectActor) poll() {
	l, desk, from := a.life, a.desk, a.cursor
	a.pollAt = time.Time{}
	a.perform(func() func() {
		next, err := desk.poll(l.ctx, from)
		return func() {
			a.cursor, a.pollAt = next, time.Now().Add(desk.settings.Poll.Duration)
			if err == nil {
				a.polled()
				return
			}
			if a.status.Failure == "" {
				a.Log.Warn("tracker down", "project", a.name, "reason", err)
			}
			a.status.Failure = err.Error()
		}
	})
}

func (a *projectActor) polled() {
	if a.status.Failure != "" { // What failed meanwhile need rest no longer than its doubt lasts.
		for _, item := range a.items {
			if limit := a.pollAt; item.restsTo.After(limit) {
				item.restsTo = limit
			}
		}
	}
	a.status.PolledAt, a.status.Failure = time.Now().UTC(), ""
}

func (a *projectActor) watch() {
	l, desk, vigil := a.life, a.desk, a.vigil
	a.watchAt = time.Time{}
	a.perform(func() func() {
		err := desk.watch(l.ctx, vigil)
		return func() {
			if a.watchAt, a.status.ForgeFailure = time.Now().Add(desk.settings.Poll.Duration), ""; err != nil {
				a.status.ForgeFailure = err.Error()
			}
		}
	})
}

func (a *projectActor) begin(key string, item *pending) {
	l, desk, chore, doubtful := a.life, a.desk, item.chore, item.doubtful
	writes, period := chore.Write != nil, desk.settings.Poll.Duration
	item.busy = true
	a.busy[writes]++
	a.perform(func() func() {
		err := desk.do(l.ctx, key, chore, doubtful)
		return func() {
			item.busy, item.failure, item.doubtful = false, err, writes && err != nil
			if a.load(key); err == nil {
				item.failures = 0
				a.busy[writes]--
				return
			}
			item.failures++
			item.restsTo = time.Now().Add(period * time.Duration(min(item.failures, longestRest)))
			// The lane rests too, or a backlog would hammer a tracker that fails every item.
			time.AfterFunc(period, func() { l.send(done{l, func() { a.busy[writes]-- }}) })
		}
	})
}
