// Package projects has the actor of a project. It makes every request to the project's tracker and forge.
package projects

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"agentsctl/actors/store"
	"agentsctl/actors/system"
	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/dispatch"
	"agentsctl/domain/issue"
	"agentsctl/transport/tracker"
	"agentsctl/transport/tracker/drivers"
)

// Kind has an actor for each project in the config, unless the controller was started on demand.
var Kind = system.Kind{
	Noun: "project",
	New:  func(i *system.Incarnation) system.Actor { return &actor{Incarnation: i} },
	Names: func(s *system.System, tx *cluster.Tx) []string {
		return slices.Collect(maps.Keys(s.Store.Config(tx).Projects))
	},
	Needed: func(s *system.System, tx *cluster.Tx, name string) bool {
		_, configured := s.Store.Config(tx).Projects[name]
		return configured && !s.OnDemand
	},
	WokenBy: []system.Trigger{{Topic: store.Issues.Name, Name: projectOf}},
	Ticks:   true,
}

func projectOf(key string) string {
	project, _, _ := issue.SplitKey(key)
	return project
}

const (
	// lanes is how many of a project's issues may be read at once, and how many written.
	lanes = 4
	// longestBackoff bounds the pause, in polls, after a request about an issue has failed.
	longestBackoff = 8
	// longestDoubt bounds the wait for a write that an earlier leader may have had under way.
	longestDoubt = 5 * time.Second
)

// Tracker returns a client for a project's tracker. It makes no request.
func Tracker(s *system.System, name string, project config.Project) tracker.Tracker {
	project.Name = name
	return drivers.Tracker(project, &s.Trackers)
}

// Forge is Tracker for a project's pull requests; nil if it has none.
func Forge(s *system.System, name string, project config.Project) tracker.Forge {
	project.Name = name
	return drivers.Forge(project, &s.Trackers)
}

type actor struct {
	*system.Incarnation
	config config.Config
	// session is nil until the project's settings have been read.
	*session
}

// session is what is known of the tracker under one set of settings. Losing it costs a full poll.
type session struct {
	// ctx ends when the settings change, and with it every request that was begun under the old ones.
	ctx context.Context
	end context.CancelFunc

	sync    trackerSync
	status  system.ProjectStatus
	cursor  cursor
	watcher *pullWatcher
	// pollAt is zero while a poll is under way, and watchAt while the pull requests are being looked at.
	pollAt, watchAt time.Time
	issues          map[string]*pending
	// reading and writing count the lanes in use.
	reading, writing int
}

// pending is an issue that has a task, or has just failed one.
type pending struct {
	task issue.Task
	busy bool
	// doubtful says that the first write of the issue's outbox may have been tried before.
	doubtful bool
	failure  error
	failures int
	retryAt  time.Time
}

func (p *pending) writesOrProposes() bool { return p.task.Write != nil || p.task.Proposal != nil }

func (a *actor) Reconcile(wake system.Wake) {
	if wake.Reconfigured {
		a.configure()
	}
	if a.session == nil {
		return
	}
	for _, change := range wake.Changes {
		a.load(change.ID)
	}
	a.beginDue(time.Now())
}

func (a *actor) configure() {
	was := a.config
	a.Read(func(tx *cluster.Tx) { a.config = a.Store.Config(tx) })
	settings, configured := a.config.Projects[a.Name]
	if !configured || reflect.DeepEqual(was, a.config) {
		return
	}
	settled := system.Succeeded(a.Store.ChangeLiveIssues(a.Name, (*issue.Machine).Settle))
	if settled && !reflect.DeepEqual(was.Projects[a.Name], settings) {
		a.beginSession(settings)
	}
}

func (a *actor) beginSession(settings config.Project) {
	if a.session != nil {
		a.end()
	}
	now := time.Now()
	a.session = &session{
		sync:   trackerSync{Store: a.Store, name: a.Name, settings: settings, tracker: Tracker(a.System, a.Name, settings), forge: Forge(a.System, a.Name, settings)},
		pollAt: now, issues: map[string]*pending{},
	}
	a.ctx, a.end = context.WithCancel(a.Ctx)
	if a.sync.forge != nil {
		a.watchAt, a.watcher = now, &pullWatcher{owed: map[string]int{}}
	}
	keys, err := a.Store.LiveKeys(a.Name, nil)
	system.Succeeded(err)
	for _, key := range keys {
		if p := a.load(key); p.writesOrProposes() { // An earlier leader or session may have the same request in flight.
			p.doubtful = true
			p.retryAt = now.Add(min(settings.Poll.Duration, longestDoubt))
		}
	}
}

// load reads an issue's next task.
func (a *actor) load(key string) *pending {
	p := cmp.Or(a.issues[key], &pending{})
	p.task = issue.Task{}
	a.Read(func(tx *cluster.Tx) {
		_ = a.Store.Guard(tx, key, func() { p.task = a.Store.LoadIssue(tx, key).Task() }) // An issue that panics is parked.
	})
	if !p.task.At.IsZero() {
		a.issues[key] = p
	}
	return p
}

// beginDue begins whatever is due and has a lane.
func (a *actor) beginDue(now time.Time) {
	if !a.pollAt.IsZero() && !a.pollAt.After(now) {
		a.poll()
	}
	if !a.watchAt.IsZero() && !a.watchAt.After(now) {
		a.watch()
	}
	next, status := dispatch.Sooner(a.pollAt, a.watchAt), a.status
	status.Issues = map[string]string{}
	var due []string
	for key, p := range a.issues {
		backingOff := p.retryAt.After(now)
		// An issue whose read failed is reported until its pause is over. That makes it give up its reservation, and with it the
		// task.
		if p.failure != nil && (backingOff || p.writesOrProposes()) {
			status.Issues[key] = p.failure.Error()
		}
		switch {
		case p.busy:
		case backingOff:
			next = dispatch.Sooner(next, p.retryAt)
		case p.task.At.IsZero():
			delete(a.issues, key)
		case p.task.At.After(now):
			next = dispatch.Sooner(next, p.task.At)
		default:
			due = append(due, key)
		}
	}
	slices.SortFunc(due, func(x, y string) int { return a.issues[x].task.Before(a.issues[y].task) })
	for _, key := range due {
		if p := a.issues[key]; *a.lanesFor(p.task) < lanes {
			a.begin(key, p)
		}
	}
	a.WakeAt(next)
	a.Status.SetProject(a.Name, status)
}

// lanesFor returns the counter of the lanes that a task uses: those for writing, or those for reading.
func (s *session) lanesFor(task issue.Task) *int {
	if task.Write != nil {
		return &s.writing
	}
	return &s.reading
}

func (a *actor) poll() {
	ctx, sync, from := a.ctx, a.sync, a.cursor
	a.pollAt = time.Time{}
	a.Go(ctx, func() func() {
		next, err := sync.poll(ctx, from)
		return func() {
			a.cursor = next
			a.pollAt = time.Now().Add(sync.settings.Poll.Duration)
			a.polled(err)
		}
	})
}

func (a *actor) polled(err error) {
	wasDown := a.status.Failure != ""
	if err != nil {
		if !wasDown {
			a.Log.Warn("tracker down", "project", a.Name, "reason", err)
		}
		a.status.Failure = err.Error()
		return
	}
	a.status.PolledAt, a.status.Failure = time.Now().UTC(), ""
	// A request that failed while the tracker was down need not wait past the next poll.
	for _, p := range a.issues {
		if wasDown && p.retryAt.After(a.pollAt) {
			p.retryAt = a.pollAt
		}
	}
}

func (a *actor) watch() {
	ctx, sync, watcher := a.ctx, a.sync, a.watcher
	a.watchAt = time.Time{}
	a.Go(ctx, func() func() {
		err := sync.watch(ctx, watcher)
		return func() {
			a.watchAt = time.Now().Add(sync.settings.Poll.Duration)
			a.status.ForgeFailure = ""
			if err != nil {
				a.status.ForgeFailure = err.Error()
			}
		}
	})
}

func (a *actor) begin(key string, p *pending) {
	ctx, sync, task, doubtful := a.ctx, a.sync, p.task, p.doubtful
	inUse, period := a.lanesFor(task), sync.settings.Poll.Duration
	freeLane := func() { *inUse-- }
	*inUse++
	p.busy = true
	a.Go(ctx, func() func() {
		err := sync.do(ctx, key, task, doubtful)
		return func() {
			p.busy, p.failure = false, err
			p.doubtful = task.Write != nil && err != nil
			a.load(key)
			if err == nil {
				p.failures = 0
				freeLane()
				return
			}
			p.failures++
			p.retryAt = time.Now().Add(period * time.Duration(min(p.failures, longestBackoff)))
			// The lane pauses too, or a backlog would flood a tracker that fails every request.
			time.AfterFunc(period, func() { a.Mailbox.Send(ctx, freeLane) })
		}
	})
}
