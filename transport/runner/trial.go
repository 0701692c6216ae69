package runner

import (
	"crypto/rand"
	"errors"
	"runtime"
	"strings"
	"time"

	"agentsctl/domain/run"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/rundir"
)

// Examine implements Client.Examine.
func (s *Service) Examine(gate Gate, reply *Reply[Examined]) error {
	if err := s.root.authorize(); err != nil {
		return reply.set(Examined{}, err)
	}
	s.logIn()
	found := Examined{Runner: s.self, Platform: runtime.GOOS + "-" + runtime.GOARCH, Root: s.root.Root}
	if err := s.loggedIn().failure; err != nil {
		found.LoginFailure = strings.ReplaceAll(err.Error(), "\n", ": ")
	}
	found.Busy = s.busy(Gate{BusyProcesses: gate.BusyProcesses})
	found.KilledAtLogout = killedAtLogout(s.ctx)
	var err error
	found.Confinement, err = s.examineConfinement()
	if err == nil {
		found.Free, err = disk.Free(s.root.Root)
	}
	return reply.set(found, err)
}

// Try implements Client.Try.
func (s *Service) Try(trial Trial, reply *Reply[run.Observation]) error {
	return reply.set(s.try(trial))
}

// try puts its directories in execsDir, so that forgetOldExecs removes any that a broken link leaves behind.
func (s *Service) try(trial Trial) (seen run.Observation, err error) {
	if err := s.root.authorize(); err != nil {
		return seen, err
	}
	s.forgetOldExecs()
	name := strings.ToLower(rand.Text())
	dir, work := rundir.Dir(s.root.path(execsDir, name)), s.root.path(execsDir, name+".work")
	if err := disk.MakeDir(work); err != nil {
		return seen, explainFullDisk(err)
	}
	defer func() { err = errors.Join(err, disk.RemoveAll(work), disk.RemoveAll(string(dir))) }()
	r := run.Run{Owner: "check", Number: 1, Kind: trial.Command.Kind, Grace: time.Second}
	trial.Command.Dir = work
	order, err := s.confinedOrder(dir, Launch{Run: r, Command: trial.Command, Env: trial.Env})
	if err == nil {
		_, err = s.shims.Launch(order)
	}
	if err != nil {
		return seen, err
	}
	return s.observeIn(dir, r, rundir.Dir.Await)
}
