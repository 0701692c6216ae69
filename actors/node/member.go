package node

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"agentsctl/actors/service"
	"agentsctl/cluster"
	"agentsctl/domain/fault"
	"agentsctl/domain/identity"
	"agentsctl/transport/api"
	"agentsctl/transport/terminal"
)

// handOverTime bounds the hand-over of a leader that is told to stop.
const handOverTime = 3 * time.Second

// lockData keeps two processes from using the same data directory.
func lockData(file identity.NodeFile) (*flock.Flock, error) {
	if err := os.MkdirAll(file.Data, 0o700); err != nil {
		return nil, fault.New(fault.Failed, "%v; set `data` to a directory that can be written", err)
	}
	lock := flock.New(filepath.Join(file.Data, api.ServingLock))
	if locked, err := lock.TryLock(); err != nil || locked {
		return lock, err
	}
	return nil, fault.New(fault.Refused, "a node is running on %s; stop it first", file.Data)
}

// RunMember runs one node of a cluster. When ctx ends, it hands over its leadership and returns. Runs stay alive.
func RunMember(ctx context.Context, file identity.NodeFile, log *slog.Logger) error {
	return adviseMember(rebuilding(ctx, log, func(damage error) error { return runMember(ctx, file, log, damage) }), file)
}

func runMember(ctx context.Context, file identity.NodeFile, log *slog.Logger, damage error) (err error) {
	n := &node{Options: Options{Home: api.Home(file.Data), Log: log}, member: true, gate: newGate(time.Second, errNotLeading)}
	n.runners, err = terminal.FindRunners()
	if err != nil {
		return err
	}
	go n.runners.Prepare()
	lock, err := lockData(file)
	if err != nil {
		return err
	}
	defer lock.Close()
	network, err := cluster.Listen(file)
	if err != nil {
		return err
	}
	defer network.Close()

	defer n.serve(network.HTTP(), &router{node: n, network: network})()
	if file.Metrics != "" {
		plain, err := listenForHealth(ctx, file.Metrics, "`metrics`")
		if err != nil {
			return err
		}
		defer n.serve(plain, n.health())()
		n.metrics.ShowCertificate(func() time.Time { return network.Self().Expires })
	}
	log.Info("serving", "node", network.Self().Name, "listen", file.Listen, "data", file.Data, "pid", os.Getpid())
	if left := time.Until(network.Self().Expires); left < identity.ExpiryWarning {
		log.Warn("this node's certificate is near or past its end; run `agentsctl cluster renew`", "expires", network.Self().Expires)
	}

	replica, err := network.Open(ctx, log)
	if ctx.Err() != nil && err != nil {
		return nil // It was told to stop while it waited for its cluster.
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, replica.Close()) }()
	replica.NoteRebuilt(damage)
	n.replica.Store(replica)
	defer n.gate.lock()

	running, stop := context.WithCancel(context.Background())
	defer stop()
	defer context.AfterFunc(ctx, func() {
		defer stop()
		if replica.KnownLeader().Name == replica.Name() {
			limit, cancel := context.WithTimeout(running, handOverTime)
			defer cancel()
			err := replica.HandOver(limit, "")
			n.handOver.Store(err == nil)
			log.Info("stopping", "handed_over", err == nil, "error", err)
		}
	})()
	return replica.Lead(running, func(term context.Context, leader *cluster.Leader) error {
		log.Info("leading", "epoch", leader.Epoch)
		return n.lead(running, term, leader)
	})
}

// manageMembers manages the cluster's members until the term ends. It returns a function that gives their latest warnings.
func manageMembers(term context.Context, s service.Service, running *sync.WaitGroup) func() []string {
	var warnings atomic.Pointer[[]string]
	warnings.Store(&[]string{})
	running.Go(func() {
		s.System.Store.ManageMembers(term, time.Second, s.KeyFiles, func(reports []cluster.Report) {
			warnings.Store(new(service.DescribeCluster("", reports).Warnings))
		})
	})
	return func() []string { return *warnings.Load() }
}
