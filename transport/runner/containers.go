package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/container"
	"agentsctl/domain/fault"
	"agentsctl/transport/checkpoint"
	"agentsctl/transport/runner/devcontainer"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/process"
)

// starterOrder is what a starter is to do. It travels by pipe, so the environment reaches no file.
type starterOrder struct {
	Hello  Hello
	RootID string
	Start  StartContainer
}

// StartContainer implements Client.StartContainer.
func (s *Service) StartContainer(start StartContainer, reply *Reply[container.Started]) error {
	order, err := json.Marshal(starterOrder{s.root.Hello, s.root.id, start})
	if err != nil {
		return reply.set(container.Started{}, err)
	}
	starter := exec.Command(s.self, starterArg)
	var answer bytes.Buffer
	starter.Stdin, starter.Stdout, starter.Dir = bytes.NewReader(order), &answer, "/"
	if err = process.StartDetached(starter); err == nil {
		err = starter.Wait()
	}
	if unread := json.Unmarshal(answer.Bytes(), reply); unread != nil {
		return reply.set(container.Started{}, fmt.Errorf("the process that was starting the container gave no answer: %w", cmp.Or(err, unread)))
	}
	return nil
}

// serveStart is the main function of the starter, a process that completes one container start even if the runner dies.
func serveStart(in io.Reader, out io.Writer) error {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
	var order starterOrder
	if err := json.NewDecoder(in).Decode(&order); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	s := &Service{ctx: context.Background(), self: self, root: &root{order.Hello, order.RootID}}
	s.store = checkpoint.NewStore(s.root.path(checkpointsDir))
	s.logIn()
	var reply Reply[container.Started]
	_ = reply.set(s.startOnce(order.Start))
	return json.NewEncoder(out).Encode(reply)
}

func (s *Service) startOnce(start StartContainer) (started container.Started, err error) {
	err = s.root.changeContainer(start.Container, func(record *containerRecord) error {
		if !record.Answered {
			ready, err := s.bringUp(start, record)
			record.Answered, record.Stopped = true, false
			record.Container, record.Failure = ready, fault.From(err)
			if err := s.root.writeContainer(start.Resource, record); err != nil {
				return errors.Join(err, s.halt(start.Container, record, false))
			}
		}
		if record.Failure != nil {
			return record.Failure
		}
		started = record.Container.Started
		return nil
	})
	return started, err
}

func (s *Service) bringUp(start StartContainer, record *containerRecord) (none devcontainer.Container, err error) {
	engine, err := s.engine(start.Tools)
	if err != nil {
		return none, err
	}
	if start.Existing {
		return engine.Existing(s.ctx, start.Location)
	}
	cli, err := devcontainer.FindCLI(disk.ExpandHome(start.CLI), engine)
	if err != nil {
		return none, err
	}
	if err := devcontainer.Abort(s.ctx, record.Up); err != nil {
		return none, err
	}
	up := devcontainer.Up{
		Claim: s.root.claim(start.Container, record, devcontainer.Resolve(s.place(start.Location))), Confined: start.Sandbox,
		Recreate: start.Recreate || record.Unsound, Timeout: start.Timeout,
		Log:   s.root.containerFile(start.Resource, upLogSuffix),
		Store: func() error { return s.root.writeContainer(start.Resource, record) },
		Began: func(cli process.Identity) {
			record.Up = cli
			_ = s.root.writeContainer(start.Resource, record) // It matters only if this process is killed.
		},
	}
	if source := disk.ExpandHome(start.Source); up.Private && filepath.IsAbs(source) {
		up.Source = source
	}
	ignored, err := s.holdToSetup(start, &up)
	if err != nil {
		return none, err
	}
	record.Unsound, record.Folder = true, up.Folder
	if err := s.root.writeContainer(start.Resource, record); err != nil {
		return none, err
	}
	began := time.Now()
	ready, err := cli.Up(s.ctx, up)
	record.Unsound, record.Up = err != nil, process.Identity{}
	ready.Ignored = container.NameIgnored(ignored)
	if err != nil && len(ignored) > 0 {
		err = fmt.Errorf("%w\n%s", err, container.IgnoredNotice(start.Resource, ready.Ignored))
	}
	image := ready.Image
	if err != nil {
		image, _ = engine.Image(s.ctx, up.Claim) // A hook that failed may have written files too.
	}
	_ = s.root.noteWriter(up.Folder, engine, image, began) // Each run notes it again, and fails if it cannot.
	return ready, err
}

// StopContainer implements Client.StopContainer.
func (s *Service) StopContainer(stop StopContainer, reply *Reply[bool]) error {
	return reply.set(true, s.root.changeContainer(stop.Container, func(record *containerRecord) error {
		// Write the intent first, so that no delayed start can follow an interrupted stop.
		record.Answered, record.Stopped = false, true
		record.Container = devcontainer.Container{Started: record.Container.Started}
		s.tools.Store(&stop.Tools)
		if err := s.root.writeContainer(stop.Resource, record); err != nil {
			return err
		}
		_ = os.Remove(s.root.containerFile(stop.Resource, upLogSuffix)) // There is one only after a failure.
		return s.halt(stop.Container, record, stop.Remove)
	}))
}

// halt stops a resource's containers, if they are ours to stop.
func (s *Service) halt(named Container, record *containerRecord, remove bool) error {
	if named.Existing {
		return nil
	}
	engine, err := s.engine(named.Tools)
	if err != nil && record.Folder == "" {
		return nil // No `up` ever ran, and there is no engine to hold anybody else's container.
	}
	if err == nil {
		err = devcontainer.Abort(s.ctx, record.Up)
	}
	if err != nil {
		return err
	}
	claim := s.root.claim(named, record, cmp.Or(record.Folder, devcontainer.Resolve(s.place(named.Location))))
	if err := engine.Stop(s.ctx, claim); err != nil {
		return err
	}
	if !remove {
		s.reclaimAtStop(claim.Folder)
		return nil
	}
	return s.removeContainer(engine, named, record, claim)
}

func (s *Service) removeContainer(engine devcontainer.Engine, named Container, record *containerRecord, claim devcontainer.Claim) error {
	// Reclaim files now. The folder may outlast the image, and reclaiming needs the image.
	whose := ofRoot
	if claim.Private {
		whose = ofAnyone
	}
	if err := s.reclaim(claim.Folder, whose); err != nil && claim.Private {
		return err
	}
	if err := engine.Remove(s.ctx, claim); err != nil {
		return err
	}
	s.root.forgetWriter(claim.Folder)
	_ = claim.RemoveStandIn() // It is small, and the next start replaces it.
	_ = os.Remove(s.root.containerFile(named.Resource, acceptedSuffix))
	_ = os.Remove(s.root.containerFile(named.Resource, foundSuffix)) // There is one only if an agent has run in a person's folder.
	record.Ledger = &devcontainer.Ledger{}
	return s.root.writeContainer(named.Resource, record)
}

// CheckContainer implements Client.CheckContainer.
func (s *Service) CheckContainer(check CheckContainer, reply *Reply[container.Health]) error {
	engine, err := s.engine(check.Tools)
	if err == nil {
		err = engine.Check(s.ctx, check.ID)
	}
	if err != nil {
		return reply.set(container.Health{Trouble: err.Error(), Missing: errors.Is(err, devcontainer.ErrMissing)}, nil)
	}
	return reply.set(container.Health{}, nil)
}

func (s *Service) engine(tools Tools) (devcontainer.Engine, error) {
	return devcontainer.FindEngine(disk.ExpandHome(tools.Engine), s.environ(tools.Env))
}
