package service

import (
	"strings"

	"agentsctl/actors"
	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/dispatch"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/transport/api"
	"agentsctl/transport/runner"
)

// owner is a plan or an item within one transaction, for the requests that take either.
type owner interface {
	Checkpoint(id string) (checkpoint.Record, error)
	Span(from, to string) (checkpoint.Span, error)
	CanCheckpoint() error
	Mark() checkpoint.Mark
	TakeCheckpoint(checkpoint.Mark, checkpoint.Content) *checkpoint.Record
	DeleteCheckpoint(id string) (checkpoint.Record, error)
	Needs() []string

	facts() facts
	// waiting says what holds it up.
	waiting() string
	save()
}

// facts is an owner as it stands.
type facts struct {
	id, terminal string
	workspace    runner.Workspace
	// runs counts its runs, and run is the one that it has now.
	runs int
	run  *run.Run
	// occupied says that an errand is under way, and ended that no more is to come of it.
	occupied, ended bool
}

// finder turns what a person wrote into an owner.
type finder[O owner] func(d describer, id string) (O, error)

// with calls use with the owner that ref names.
func with[O owner, T any](s Service, find finder[O], ref api.Ref, use func(*cluster.Tx, O) (T, error)) func(*cluster.Tx) (T, error) {
	return func(tx *cluster.Tx) (result T, err error) {
		o, err := find(s.describe(tx), ref.ID)
		if err != nil {
			return result, err
		}
		return use(tx, o)
	}
}

func findOwner(d describer, id string) (owner, error) {
	if issue.IsKey(id) {
		return findItem(d, id)
	}
	return findPlan(d, id)
}

type planOwner struct {
	describer
	*plan.Machine
}

func findPlan(d describer, prefix string) (planOwner, error) {
	id, err := resolve(d.tx, prefix)
	return planOwner{d, d.load(d.tx, id)}, err
}

func (o planOwner) facts() facts {
	p := o.Plan
	return facts{id: p.ID, terminal: p.Terminal, workspace: actors.WorkspaceOf(o.Machine), runs: p.Runs, run: o.Run, occupied: p.Occupied(), ended: p.Ended()}
}

func (o planOwner) waiting() string { return o.describer.waiting(o.Machine) }

func (o planOwner) save() { store.Save(o.tx, o.Machine) }

type itemOwner struct {
	describer
	*issue.Machine
}

// spell returns a key as it is stored, whatever case its project was written in.
func (d describer) spell(key string) (string, error) {
	project, number, ok := issue.SplitKey(key)
	if !ok {
		return "", fault.New(fault.Invalid, "%q is not an item's key; write its project and its number, such as GW-12. `agentsctl issue list` shows the keys", key)
	}
	for name := range d.store().Config(d.tx).Projects {
		if strings.EqualFold(name, project) {
			project = name
		}
	}
	return issue.Key(project, number), nil
}

func findItem(d describer, written string) (itemOwner, error) {
	key, err := d.spell(written)
	m := d.store().LoadIssue(d.tx, key)
	if m.By = d.Caller.Name; err == nil && !m.Issue.Known() {
		err = fault.New(fault.NotFound, "item %s not found; `agentsctl issue why %[1]s` says why it has not been taken up", key)
	}
	return itemOwner{d, m}, err
}

func (o itemOwner) facts() facts {
	i := o.Issue
	due, w := o.Due()
	if due != issue.Deleting {
		w = i.Workspace()
	}
	return facts{id: i.Key, terminal: w.Terminal, workspace: actors.ItemWorkspace(i, w), runs: i.Runs, run: o.Run, occupied: i.Occupied(), ended: i.Item.State.Closed()}
}

func (o itemOwner) waiting() string {
	if wait := o.why(o.Machine); wait.Reason == dispatch.TerminalDown {
		return wait.Detail
	}
	return ""
}

func (o itemOwner) save() { store.SaveIssue(o.tx, o.Machine) }
