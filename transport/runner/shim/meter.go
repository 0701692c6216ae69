package shim

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"agentsctl/domain/agent"
	"agentsctl/domain/run"
	"agentsctl/transport/runner/rundir"
)

const (
	meterLook = 250 * time.Millisecond
	// A look into a container starts the engine's client, so it is made less often.
	containerLook = 5 * time.Second
	// containerLimit is well within the time that a stop may take.
	containerLimit = 6 * time.Second
	// lastWords is how long a CLI gets to exit by itself, once it has answered or has spent its allowance.
	// The reply that spent the allowance may have been its answer.
	lastWords = 2 * time.Second
)

// Metering has a shim follow an agent's run, and stop it once it has answered or has spent its allowance.
type Metering struct {
	Kind      run.Kind
	Allowance run.Allowance
	Price     *run.Price
	// Earlier is what has been counted of the thread that the run continues.
	Earlier run.Usage
	// Home is the directory on the host that holds the CLI's journal. For a run in a container, Printer is set instead.
	Home    string
	Printer *Printer
}

// Printer is a command that prints the lines of a journal, given the thread as one more argument.
type Printer struct{ Argv, Env []string }

// meter reads the log and not the command's pipe, so that it can never hold the command up.
type meter struct {
	Metering
	driver          agent.Driver
	tally           *agent.Tally
	stdout, journal tail
	cancel          context.CancelFunc
	done            chan struct{}
}

// superviseMetered is supervise, with a meter if the order asks for one.
func (s *shim) superviseMetered(pid int) (run.Exit, error) {
	if s.Metering == nil {
		return s.supervise(pid)
	}
	s.metered = make(chan run.Cause, 1)
	m := startMeter(*s.Metering, s.Dir, s.metered)
	exit, err := s.supervise(pid)
	exit.Totals = m.finish(exit)
	return exit, err
}

// startMeter follows the run until finish is called. It sends at most one cause to stop.
func startMeter(metering Metering, dir rundir.Dir, stop chan<- run.Cause) *meter {
	ctx, cancel := context.WithCancel(context.Background())
	driver := agent.For(metering.Kind)
	m := &meter{
		Metering: metering, driver: driver, tally: driver.Tally(metering.Earlier),
		stdout: tail{path: dir.Path(rundir.StdoutFile)}, cancel: cancel, done: make(chan struct{}),
	}
	go func() {
		defer close(m.done)
		cause := m.follow(ctx)
		if pause(ctx, lastWords) {
			stop <- cause
		}
	}()
	return m
}

// pause reports false if ctx ends first.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
	return ctx.Err() == nil
}

// follow returns when there is a cause to stop the run, or when ctx ends.
func (m *meter) follow(ctx context.Context) run.Cause {
	needsJournal := m.driver.Meter == nil && m.Allowance != run.Allowance{}
	journalDue := time.Now()
	for pause(ctx, meterLook) {
		m.stdout.read(m.tally.Event)
		if needsJournal && m.tally.Thread() != "" && !time.Now().Before(journalDue) {
			m.readJournal(ctx)
			if m.Printer != nil {
				journalDue = time.Now().Add(containerLook)
			}
		}
		switch {
		case m.tally.Answered():
			return run.ByAnswer
		case m.Allowance.SpentBy(m.tally.Used().At(m.Price)):
			return run.ByAllowance
		}
	}
	return ""
}

// finish returns the thread's running total, if the run may not have printed it. No process of the run may be left.
func (m *meter) finish(exit run.Exit) run.Usage {
	m.cancel()
	<-m.done
	if exit.Code == 0 && exit.Stopped == "" {
		return run.Usage{}
	}
	m.stdout.read(m.tally.Event)
	if m.tally.Thread() != "" {
		m.readJournal(context.Background())
	}
	return m.tally.Totals()
}

// readJournal ignores errors. What it misses is in the total that the thread's next run reports.
func (m *meter) readJournal(ctx context.Context) {
	if m.Printer != nil {
		m.printJournal(ctx)
		return
	}
	if m.journal.path == "" {
		found, _ := fs.Glob(os.DirFS(m.Home), fmt.Sprintf(m.driver.JournalHome().ThreadFile, m.tally.Thread()))
		if len(found) == 0 {
			return
		}
		m.journal.path = filepath.Join(m.Home, found[0])
	}
	m.journal.read(m.tally.Record)
}

func (m *meter) printJournal(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, containerLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, m.Printer.Argv[0], slices.Concat(m.Printer.Argv[1:], []string{m.tally.Thread()})...)
	cmd.Env = m.Printer.Env
	cmd.Stdout = &lines{use: m.tally.Record}
	cmd.WaitDelay = meterLook
	_ = cmd.Run()
}
