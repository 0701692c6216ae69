// Package node assembles a controller: the store, the actors of each leadership
// term, and the API in front of them.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/actors"
	"agentsctl/actors/metrics"
	"agentsctl/actors/service"
	"agentsctl/actors/store"
	"agentsctl/actors/system"
	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
	"agentsctl/transport/terminal"
)

// MetricsVariable is where a person gives the local server its Options.Metrics.
const MetricsVariable = "AGENTSCTL_METRICS"

const storeDir = "store"

// termWait is how long a request waits for the local controller's term to begin.
const termWait = 10 * time.Second

const (
	// restartPause keeps a supervisor that fails in every term from using up the machine's CPU.
	restartPause = 200 * time.Millisecond
	// failureShown is how long the status goes on naming the failure of the term before.
	failureShown = 10 * time.Minute
)

var errCannotWrite = fault.New(fault.Unavailable, "the controller cannot write its store; see its log, and check that its disk has room")

// Options says what kind of local controller to be.
type Options struct {
	Home api.Home
	// IdleExit, if set, makes this an on-demand controller. Such a controller drives only the plans that a command starts or
	// resumes, and exits after this long with nothing to do.
	IdleExit time.Duration
	// Metrics is where to serve health checks and metrics; nowhere if it is empty.
	Metrics string
	Log     *slog.Logger
}

type node struct {
	Options
	// member says that it is one node of a cluster.
	member  bool
	runners *terminal.Runners
	gate    *gate
	// envs holds the environments that the previous term or controller handed over.
	envs map[string][]string
	// inherited is the store generation whose plans this local controller has already inherited. A later term, which follows a
	// failed write of the log, does not inherit them again.
	inherited uint64
	// lastFailure is why the last term ended, if its supervisor failed.
	lastFailure string
	// replica is nil until the store is open and, for a member, its cluster is found.
	replica atomic.Pointer[cluster.Node]
	// metrics is nil unless they are served.
	metrics  *metrics.Metrics
	stop     context.CancelFunc
	handOver atomic.Bool
}

func (n *node) onDemand() bool { return n.IdleExit > 0 }

// Run runs the local controller. It returns when ctx ends or a client stops it. Runs stay alive.
func Run(ctx context.Context, options Options) (err error) {
	n := &node{Options: options, gate: newGate(termWait, errCannotWrite)}
	ctx, n.stop = context.WithCancel(ctx)
	defer n.stop()
	socket, err := n.Home.Socket()
	if err != nil {
		return err
	}
	n.runners, err = terminal.FindRunners()
	if err != nil {
		return err
	}
	var plain net.Listener
	if n.Metrics != "" { // Listen before locking the home, so that a bad address does not stop a controller that is at work.
		if plain, err = listenForHealth(ctx, n.Metrics, "$"+MetricsVariable); err != nil {
			return err
		}
		defer plain.Close()
	}
	lock, err := n.lockHome(ctx, socket)
	if err != nil {
		return err
	}
	defer lock.unlock()
	replica, err := cluster.Open(n.Home.Path(storeDir), n.Log)
	if err != nil {
		return adviseLocal(err)
	}
	n.replica.Store(replica)
	defer func() { err = errors.Join(err, n.replica.Load().Close()) }()
	if plain != nil {
		defer n.serve(plain, n.health())()
	}

	_ = os.Remove(socket) // A crash leaves the socket behind. We hold the home lock, so nobody is using it.
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", socket)
	if err != nil {
		return err
	}
	lock.listening()
	defer n.serve(listener, api.Handler(n.admitLocal))()
	defer n.gate.lock()
	n.Log.Info("serving", "home", n.Home, "pid", os.Getpid(), "on_demand", n.onDemand())

	return adviseLocal(rebuilding(ctx, n.Log, func(damage error) error {
		if err := n.reopen(damage); err != nil {
			return err
		}
		return n.replica.Load().Lead(ctx, func(term context.Context, leader *cluster.Leader) error { return n.lead(ctx, term, leader) })
	}))
}

// reopen opens the local store again, if its state was found damaged. Requests wait at the gate meanwhile.
func (n *node) reopen(damage error) error {
	if damage == nil {
		return nil
	}
	if err := n.replica.Load().Close(); err != nil {
		return err
	}
	replica, err := cluster.Open(n.Home.Path(storeDir), n.Log)
	if err != nil {
		return err
	}
	replica.NoteRebuilt(damage)
	n.replica.Store(replica)
	return nil
}

func (n *node) admitLocal(ctx context.Context, visit api.Visit, serve func(context.Context, api.Service) error) error {
	return n.gate.admit(ctx, func(ctx context.Context, s service.Service) error {
		if err := checkRoom(s.System.Store.Node, visit.Access); err != nil {
			return err
		}
		s.Request = visit.Request
		return serve(ctx, s)
	})
}

// inherit is applied to each live plan before any actor starts. An on-demand controller interrupts the plan, so that merely
// looking at a plan after a crash starts no run.
func (n *node) inherit(m *plan.Machine) {
	switch {
	case n.onDemand():
		m.Orphan()
	case n.member && m.Plan.Terminal == config.Local: // The plan came from a backup of a local controller.
		m.Abandon(config.Local)
	case n.envs[m.Plan.ID] == nil:
		m.TakeOverWith(os.Environ())
	default:
		m.TakeOver()
	}
}

// inheritIssue is inherit for each live issue.
func (n *node) inheritIssue(m *issue.Machine) {
	if n.onDemand() {
		m.HoldBack()
		return
	}
	m.TakeOver()
	if n.member {
		m.Abandon(config.Local)
	}
}

// lead serves one term. running ends when the whole controller does.
func (n *node) lead(running, term context.Context, leader *cluster.Leader) error {
	var host config.Host
	if !n.member {
		host = config.Host{Cores: runtime.NumCPU(), Root: n.Home.Path(config.Local)}
	}
	if n.metrics != nil {
		defer n.metrics.Lead(leader)()
	}
	records := store.New(leader, host, n.Log)
	if err := n.prepareRecords(records); err != nil {
		return err
	}
	tree := actors.Start(term, system.Options{Store: records, Runners: n.runners, Log: n.Log, DataDir: string(n.Home), HandedOver: n.envs, OnDemand: n.onDemand()})
	term, endTerm := context.WithCancel(term)
	defer endTerm()
	defer context.AfterFunc(tree.Failed(), endTerm)()
	if n.lastFailure != "" {
		tree.Status.NoteActor("supervisor", n.lastFailure)
		defer time.AfterFunc(failureShown, func() { tree.Status.NoteActor("supervisor", "") }).Stop()
		n.lastFailure = ""
	}
	s := service.Service{System: tree.System}
	var managing sync.WaitGroup
	if n.member {
		s.Warnings = manageMembers(term, s, &managing)
	} else {
		s.Warnings = leader.Troubles
		s.Stop = func(request api.Stop) {
			n.handOver.Store(request.HandOver)
			n.gate.lock()
			n.stop()
		}
	}
	n.gate.open(term, s)
	n.watch(term, s)
	n.gate.close()
	managing.Wait()
	tree.Stop()
	n.envs = tree.Envs.All()
	if failure := context.Cause(tree.Failed()); failure != nil && running.Err() == nil {
		return n.stepDown(running, leader, failure)
	}
	if running.Err() == nil || n.handOver.Load() {
		return nil
	}
	return records.ChangeLivePlans((*plan.Machine).Interrupt)
}

// prepareRecords readies the records for this node's actors.
func (n *node) prepareRecords(records store.Store) error {
	if err := records.Migrate(); err != nil {
		return err
	}
	if !n.member && n.inherited == records.Epoch.Generation {
		return nil
	}
	if err := cmp.Or(records.ChangeLivePlans(n.inherit), records.ChangeLiveIssues("", n.inheritIssue)); err != nil {
		return err
	}
	n.inherited = records.Epoch.Generation
	return nil
}

// stepDown follows a term whose supervisor failed. Another node takes over if one can; otherwise this one begins a new term.
func (n *node) stepDown(running context.Context, leader *cluster.Leader, failure error) error {
	n.lastFailure = fmt.Sprintf("the last term was ended by an %v; please report this", failure)
	if n.member {
		limit, cancel := context.WithTimeout(running, handOverTime)
		defer cancel()
		n.Log.Error("stepping down", "reason", failure, "hand_over_error", leader.HandOver(limit, ""))
	}
	select {
	case <-running.Done():
	case <-time.After(restartPause):
	}
	return cluster.ErrNotLeader
}

// watch writes the heartbeat on each tick and ends an idle controller, until the term is over.
func (n *node) watch(term context.Context, s service.Service) {
	var idleCheck <-chan time.Time
	if n.onDemand() {
		idleCheck = time.Tick(min(n.IdleExit/4, time.Second))
	}
	reconfigured := make(chan struct{}, 1)
	defer s.System.Store.Watch(func(keys []string) {
		for _, key := range keys {
			if _, ok := store.Configs.ID(key); ok && len(reconfigured) == 0 {
				reconfigured <- struct{}{}
			}
		}
	})()
	beat := time.NewTimer(0)
	defer beat.Stop()
	_ = s.System.Store.ForgetOldReceipts() // If this fails, the next call makes up for it.
	for forget := time.Tick(10 * time.Minute); ; {
		select {
		case <-term.Done():
			return
		case <-forget:
			_ = s.System.Store.ForgetOldReceipts()
		case <-reconfigured:
			beat.Reset(0)
		case <-beat.C:
			beat.Reset(n.heartbeat(term, s))
		case <-idleCheck:
			if busy, err := s.Busy(); busy || err != nil {
				n.gate.touch()
			} else if n.gate.lockIfIdleFor(n.IdleExit) {
				n.stop()
			}
		}
	}
}

// heartbeat writes the heartbeat file, and returns the time until the next heartbeat.
func (n *node) heartbeat(ctx context.Context, s service.Service) time.Duration {
	current, err := s.ShowConfig(ctx, api.None{})
	if err != nil {
		current = config.Default()
	} else {
		err = n.writeStatus(ctx, s)
	}
	if err != nil && ctx.Err() == nil {
		n.Log.Warn("no heartbeat was written", "error", err)
	}
	return current.Tick.Duration
}

func (n *node) writeStatus(ctx context.Context, s service.Service) error {
	status, err := s.Status(ctx, api.None{})
	if err != nil {
		return err
	}
	if n.metrics != nil {
		if err := n.metrics.Tick(s.System.Store, status); err != nil {
			return err
		}
	}
	data, err := json.MarshalIndent(status, "", "  ")
	if err != nil {
		return err
	}
	path := n.Home.Path(api.HeartbeatFile)
	if err := os.WriteFile(path+".tmp", fmt.Appendln(data), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}
