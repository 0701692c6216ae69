package issue_test

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/container"
	"agentsctl/domain/dispatch"
	"agentsctl/domain/document"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// failer is what the world needs of a test or of a property.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// world is the rules with all around them made of maps: a store, a tracker, terminals and a clock.
// After each thing that a person or an agent does, it does all that is then due.
type world struct {
	t      failer
	now    time.Time
	config config.Config
	epoch  run.Epoch
	// paused stands for a controller that is down.
	paused    bool
	upgrading bool

	records   map[string]*record
	holds     map[string][]dispatch.Hold
	resources map[string]container.Resource
	days      map[string]issue.Day

	items       map[int]*item
	trackerDown bool
	// refuses is an account that the tracker drops, and frozen has it drop every move.
	refuses string
	frozen  bool
	forge

	down map[string]bool
	// contacted holds the terminals that anything was asked of.
	contacted map[string]bool
	dirs      map[string]*directory
	// starts lists each directory in which an agent started.
	starts []string
	// launches says how the next ones go; they succeed once it is empty.
	launches []launch
	tried    map[string]bool
	// fails has the terminal fail an activity, and slow has it wait.
	fails, slow work.Activity
	// idle has agents change no file.
	idle bool
}

type record struct {
	issue []byte
	// decoded is issue, for those who only look.
	decoded     issue.Issue
	run         *run.Run
	command     run.Command
	pinned      *issue.Text
	checkpoints map[int]checkpoint.Record
	events      []event.Event
}

type item struct {
	issue.Item
	description string
	comments    []issue.Comment
	blockers    []int
	queued      issue.Queueing
	changes     int
	// edits counts the runs that have changed a file.
	edits int
}

type directory struct {
	command run.Command
	seen    run.Observation
}

type launch int

const (
	// unconfirmed starts the agent and loses the answer; unheard never arrives.
	unconfirmed launch = iota + 1
	unheard
)

const fleet = `
terminals:
  box: {ssh: box}
  spare: {ssh: spare}
  gpu: {ssh: gpu, capabilities: [gpu]}
agents:
  codex: {model: sol, effort: medium, models: {sol: {name: gpt-6.2-sol}, astra: {effort: high}}, tier_defaults: {sol: fast}, prices: {sol: {input: 2, cached_input: 1, output: 10}}}
  script: {kind: command, command: agent.sh}
projects:
  GW:
    tracker: {kind: plane, workspace: acme, token_env: KEY}
    owner: owner
    reviewer: reviewer
    serialize: [db]
    env_patterns: [no space left]
    routes:
      bot: {terminal: box, agent: codex}
      spare-bot: {terminal: spare, agent: codex}
      claude-bot: {terminal: box, agent: claude-code}
      script-bot: {terminal: box, agent: script}
      pool-bot: {terminals: [box, spare, gpu], agent: codex}
      shared-bot: {terminal: box, agent: codex, workdir: /srv/app}
`

// newWorld takes more of the project's settings.
func newWorld(t failer, settings ...string) *world {
	t.Helper()
	w := &world{
		t: t, now: time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC), epoch: run.Epoch{Generation: 1, Term: 1},
		records: map[string]*record{}, holds: map[string][]dispatch.Hold{}, items: map[int]*item{},
		down: map[string]bool{}, contacted: map[string]bool{}, dirs: map[string]*directory{}, tried: map[string]bool{}, days: map[string]issue.Day{},
	}
	w.configure(settings...)
	return w
}

func (w *world) configure(settings ...string) {
	t, text := w.t, fleet
	for _, setting := range settings {
		text += "    " + setting + "\n"
		if strings.Contains(setting, "tokens:") || strings.Contains(setting, "cost:") { // Such a cap is refused beside this route.
			text = strings.Replace(text, "      script-bot: {terminal: box, agent: script}\n", "", 1)
		}
	}
	plane := config.TrackerProduct{
		Kind: "plane", HostedAPI: "https://api.plane.so", HasWorkspaces: true,
		States: config.States{Todo: "Todo", InProgress: "In Progress", Review: "Review", Waiting: "Waiting"},
	}
	github := config.TrackerProduct{Kind: "github", HostedAPI: "https://api.github.com", IsForge: true}
	parsed, err := config.Parse(document.File{Name: "agents.yaml", Data: []byte(text)}, "/", config.TrackerProducts{plane, github})
	if err != nil {
		t.Fatalf("%v", err)
	}
	w.config = parsed.OnHost(config.Host{})
}

func key(number int) string { return issue.Key("GW", number) }

type stored struct {
	*world
	*record
}

func (s stored) Upgrading() bool { return s.upgrading }

func (s stored) Config() config.Config { return s.config }

func (s stored) Checkpoint(number int) (checkpoint.Record, bool) {
	c, found := s.checkpoints[number]
	return c, found
}

func (s stored) Resource(name string) (container.Resource, bool) {
	r, found := s.resources[name]
	return r, found
}

func (s stored) Day(_, date string) issue.Day { return s.days[date] }

func (s stored) Pinned() issue.Text { return *cmp.Or(s.pinned, &issue.Text{}) }

// load returns a machine that is only to be looked at.
func (w *world) load(number int) *issue.Machine {
	if w.records[key(number)] == nil {
		w.records[key(number)] = &record{issue: []byte("{}"), checkpoints: map[int]checkpoint.Record{}}
	}
	r := w.records[key(number)]
	m := issue.NewMachine(r.decoded, nil, stored{w, r}, w.tick())
	if r.run != nil {
		m.Run = new(*r.run)
	}
	return m
}

// loadToChange returns one that shares nothing with the store.
func (w *world) loadToChange(number int) *issue.Machine {
	m := w.load(number)
	m.Issue = w.decode(w.records[key(number)].issue)
	return m
}

func (w *world) decode(encoded []byte) (i issue.Issue) {
	w.must(json.Unmarshal(encoded, &i))
	return i
}

// tick makes each moment a later one.
func (w *world) tick() time.Time {
	w.now = w.now.Add(time.Microsecond)
	return w.now
}

// commit goes through JSON, as the store does, and reports whether anything changed.
func (w *world) commit(number int, transition func(*issue.Machine)) bool {
	m := w.loadToChange(number)
	transition(m)
	r, changes := w.records[key(number)], m.Changes
	encoded, err := json.Marshal(m.Issue)
	if err != nil {
		w.t.Fatalf("%v", err)
	}
	changed := !bytes.Equal(encoded, r.issue) && m.Issue.Key != "" || !reflect.DeepEqual(m.Run, r.run)
	if changes.Erased {
		*r = record{checkpoints: map[int]checkpoint.Record{}}
	}
	if changed {
		r.decoded = w.decode(encoded)
	}
	r.issue, r.run, r.events = encoded, m.Run, append(r.events, changes.Events...)
	r.command, r.pinned = *cmp.Or(changes.Command, &r.command), cmp.Or(changes.Pinned, r.pinned)
	if c := changes.Checkpoint; c != nil {
		r.checkpoints[c.Number] = *c
	}
	if c := changes.Dropped; c != nil {
		delete(r.checkpoints, c.Number)
	}
	if day := changes.Day; day != nil {
		w.days[day.Date] = *day
	}
	maps.DeleteFunc(r.checkpoints, func(_ int, c checkpoint.Record) bool { return c.Workspace == changes.Freed })
	if limited := changes.Unlimited; limited != nil {
		w.holds[limited.Terminal] = slices.DeleteFunc(w.holds[limited.Terminal], func(h dispatch.Hold) bool { return h.Agent == limited.Agent })
	}
	for _, name := range changes.Vouched.Terminals {
		w.holds[name] = slices.DeleteFunc(w.holds[name], func(h dispatch.Hold) bool { return h.NeedsPerson() && h.Agent == changes.Vouched.Agent })
	}
	return changed
}

func (w *world) numbers() []int { return slices.Sorted(maps.Keys(w.items)) }

// stages are what the actors do. Each reports whether it did anything.
func (w *world) stages() []func() bool {
	return []func() bool{w.poll, w.each(w.watch), w.each(w.drive), w.each(w.collect), w.each(w.operate), w.each(w.task), w.admit, w.grant}
}

func (w *world) each(do func(number int) bool) func() bool {
	return func() (did bool) {
		for _, number := range w.numbers() {
			did = do(number) || did
		}
		return did
	}
}

func (w *world) settle() {
	w.t.Helper()
	for range 500 {
		if w.paused || !slices.ContainsFunc(w.stages(), func(stage func() bool) bool { return stage() }) {
			return
		}
	}
	w.t.Fatalf("the world does not come to rest")
}

func (w *world) look(number int) issue.Item {
	seen := w.items[number].Item
	seen.StateName, seen.Version = cmp.Or(issue.Named(w.config.Projects["GW"].States, seen.State), string(seen.State)), fmt.Sprint(w.items[number].changes)
	return seen
}

func (w *world) poll() bool {
	began := w.tick()
	return !w.trackerDown && w.each(func(number int) bool {
		if i := w.load(number).Issue; i.Item.Version == w.look(number).Version && i.Blocked == nil {
			return false
		}
		return w.commit(number, func(m *issue.Machine) {
			m.See("GW", w.look(number), began)
			m.Unblock(func(blocker int) bool { return w.items[blocker].State.Closed() })
		})
	})()
}

func (w *world) task(number int) bool {
	task, it := w.load(number).Task(), w.items[number]
	if w.trackerDown || task.At.IsZero() || task.At.After(w.now) {
		return false
	}
	if task.Write != nil {
		delivery := w.write(number, *task.Write)
		return w.commit(number, func(m *issue.Machine) { m.Delivered(delivery) })
	}
	if p := task.Proposal; p != nil {
		at := w.config.Projects["GW"].PullRequest.Forge
		return !w.forgeDown && w.commit(number, func(m *issue.Machine) { m.Proposed(p.Key, at, w.propose(*p), w.forgeRefuses) })
	}
	reading := issue.Reading{Task: task, Began: w.tick(), Item: w.look(number), Description: it.description, Comments: slices.Clone(it.comments), Queued: it.queued}
	for _, blocker := range it.blockers {
		if !w.items[blocker].State.Closed() {
			reading.BlockedBy = append(reading.BlockedBy, issue.Blocker{Number: blocker, Name: key(blocker)})
		}
	}
	it.comments = slices.DeleteFunc(it.comments, func(c issue.Comment) bool { return slices.Contains(issue.Duplicates(reading.Comments), c) })
	return w.commit(number, func(m *issue.Machine) { m.Read(reading) })
}

// write changes the tracker, and commits nothing.
func (w *world) write(number int, write issue.Write) issue.Delivery {
	it, delivery := w.items[number], issue.Delivery{Key: write.Key}
	if len(write.Comment) > 0 && !slices.ContainsFunc(it.comments, func(c issue.Comment) bool { return c.Key == write.Key }) {
		it.add(issue.Comment{Author: "controller", Trusted: true, Key: write.Key, Body: strings.Join(write.Comment, "\n\n")})
	}
	if write.StateChange.To == "" {
		return delivery
	}
	delivery.Moved = w.load(number).Issue.MayMove(write.Key, w.look(number), false)
	if delivery.Moved && !w.frozen {
		it.State, it.changes = write.StateChange.To, it.changes+1
		if write.StateChange.Assignee != "" && write.StateChange.Assignee != w.refuses {
			it.Assignees = []string{write.StateChange.Assignee}
		}
	}
	delivery.Item = new(w.look(number))
	return delivery
}

func (it *item) add(c issue.Comment) {
	it.changes++
	c.ID = fmt.Sprint(it.changes)
	it.comments = append(it.comments, c)
}

func (w *world) terminal(name string) dispatch.Terminal {
	t := dispatch.Terminal{Name: name, Concurrency: w.config.Terminals[name].Concurrency, Holds: w.holds[name], Containers: w.resources}
	if w.down[name] {
		t.Closed = "terminal " + name + " is down"
	}
	for _, number := range w.numbers() {
		if r := w.load(number).Run; r != nil && r.Terminal == name {
			t.Runs = append(t.Runs, *r)
		}
	}
	return t
}

func (w *world) fleet() dispatch.Fleet {
	f := dispatch.Fleet{Terminals: map[string]dispatch.Terminal{}, Trouble: func(dispatch.Ticket) string {
		return map[bool]string{true: "the tracker is down"}[w.trackerDown]
	}}
	for name := range w.config.Terminals {
		f.Terminals[name] = w.terminal(name)
	}
	for _, number := range w.numbers() {
		if digest, live := w.load(number).Digest(); live {
			f.Tickets = append(f.Tickets, digest.Ticket)
		}
	}
	return f
}

func (w *world) admit() (did bool) {
	f := w.fleet()
	admission := f.Admit(w.now)
	maps.Copy(w.contacted, admission.Wanted)
	for _, ticket := range f.Tickets {
		if reservation := admission.Reservations[ticket.Key]; reservation != ticket.Reservation {
			did = w.commit(ticket.Number, func(m *issue.Machine) { m.Reserve(reservation, ticket.Groups...) }) || did
		}
	}
	return did
}

func (w *world) grant() (did bool) {
	for name := range w.config.Terminals {
		for _, r := range w.terminal(name).Decide(w.now).Grant {
			w.records[r.Owner].run, did = new(r.Mark(w.epoch, "root")), true
		}
	}
	return did
}

// drive is the run protocol.
func (w *world) drive(number int) bool {
	record, r := w.records[key(number)], w.load(number).Run
	if r == nil || w.down[r.Terminal] || !r.HoldsSlot() {
		return false
	}
	dir, effect := w.dirs[r.Dir()], r.Due(w.epoch, w.tried[r.Dir()])
	var fate launch
	if effect == run.Launch {
		w.tried[r.Dir()] = true
		if len(w.launches) > 0 {
			fate, w.launches = w.launches[0], w.launches[1:]
		}
	}
	launched := effect == run.Launch && dir == nil && fate != unheard
	switch {
	case launched:
		dir, w.starts = &directory{record.command, run.Observation{State: run.Alive}}, append(w.starts, r.Dir())
	case dir == nil && effect != run.Launch:
		dir = &directory{seen: run.Observation{State: run.Fenced}}
	case effect == run.Stop && dir.seen.State == run.Alive:
		dir.seen = run.Observation{State: run.Exited, Exit: run.Exit{Code: 143, Stopped: run.ByRequest}, Report: run.Report{Thread: dir.thread(*r)}}
	}
	w.dirs[r.Dir()] = dir
	if fate != 0 {
		return true
	}
	seen := dir.seen
	seen.Dir, seen.Launched = r.Dir(), launched
	after, _ := r.Observe(seen, w.config.RulesFor("GW"), w.now)
	if hold, needed := dispatch.HoldAfter(after, time.Hour); needed {
		w.holds[r.Terminal] = append(w.holds[r.Terminal], hold)
	}
	record.run = &after
	return after.Phase != r.Phase
}

// thread is named after the run that began it.
func (d *directory) thread(r run.Run) string {
	if !r.Kind.HasThreads() {
		return ""
	}
	return cmp.Or(d.command.Thread, "thread-of-"+r.ID())
}

func (w *world) collect(number int) bool {
	return w.load(number).Collectable() && w.commit(number, (*issue.Machine).Collect)
}

// operate performs the operation that is due.
func (w *world) operate(number int) bool {
	m := w.load(number)
	activity, due := m.CurrentActivity(), m.Due()
	if due == nil || activity == w.slow || w.down[due.Target().Terminal] {
		return false
	}
	result, err := w.perform(number, due)
	if activity == w.fails {
		err = fault.New(fault.Failed, "the disk is full")
	}
	return w.commit(number, func(m *issue.Machine) { m.Finish(work.OutcomeOf(due, result, err)) })
}

func (w *world) perform(number int, due work.Operation) (work.Result, error) {
	saved := work.Saved{Content: checkpoint.Content{Tree: "tree"}, Work: fmt.Sprint("work-", w.items[number].edits)}
	switch op := due.(type) {
	case work.Prepare, work.Recover:
		return work.Prepared{Dir: "/root/workspaces/" + op.Target().Name, Saved: saved}, nil
	case work.Save:
		return saved, nil
	case work.FetchBranch:
		synced, failure := w.sync(number, issue.Fetching)
		return work.BranchFetched{Before: saved.Work, Synced: synced, Failure: failure}, nil
	case work.PushBranch:
		synced, failure := w.sync(number, work.Pushing)
		if failure != nil {
			return nil, failure
		}
		return work.BranchPushed{Synced: synced}, nil
	case work.Search:
		return op.Judge(work.Evidence{Digest: saved.Work}), nil
	case work.PrepareRollback:
		return work.RollbackPrepared{}, nil
	case work.Restore:
		return work.Restored{}, nil
	case work.Delete:
		return work.Deleted{}, nil
	}
	return work.Done{}, nil
}
