// Package shim is the process that owns a run. It claims the run's directory,
// starts the command, enforces its limits, stops whatever it leaves behind and
// records its exit, with no need of the runner, the link or a controller.
package shim

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/run"
	"agentsctl/transport/failpoint"
	"agentsctl/transport/runner/confine"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/process"
	"agentsctl/transport/runner/rundir"
	"agentsctl/transport/runner/zone"
)

// Order is what a shim is to run. It travels by pipe, so Env reaches no file.
type Order struct {
	Dir    rundir.Dir
	Marker json.RawMessage
	Argv   []string
	Env    []string
	// WorkDir is where the command starts.
	WorkDir string
	// Input is kept as the prompt file, which is the command's stdin if Stdin is set.
	Input                 string
	Stdin                 bool
	Timeout, Stall, Grace time.Duration
	// Script, which is only for Windows, replaces Argv: Input is then a script, and the shim finds a shell for it.
	Script *Script
	// ByHand says that a person named the program, and no agent's settings did.
	ByHand bool
	// TTY says that an attended shim's stdin is a TTY, in whose foreground the command is to run.
	TTY bool
	// IsClient says that the command is the runner's ACP client, which cancels its agent's turn on TERM.
	IsClient bool
	// Inside is nil for a run on the host.
	Inside *Inside
	// Confinement is nil for a run that the shim does not confine.
	Confinement *confine.Confinement
	// Refusal is why the command must not start. The run is claimed all the same, and ends with this as its error.
	Refusal string
	// Metering is nil for a command that has no driver.
	Metering *Metering
	// Zone, unless it is nil, is asked for the time zone of a command that fails.
	Zone *zone.Probe
	// Masking holds secrets, as Env does.
	Masking Masking
}

// Script says how a script is run.
type Script struct {
	// Shell is a program and its arguments; empty for the terminal's own.
	Shell []string
	// Strict has the terminal's own shell stop at the first command that fails.
	Strict bool
	// NoPipefail leaves pipelines out of that.
	NoPipefail bool
}

// receipt answers an Order. Claimed is false if the run directory was already taken.
type receipt struct {
	Claimed bool
	Error   string
}

type shim struct {
	system
	Order
	// metered gives the meter's cause to stop the run.
	metered chan run.Cause
	signals chan os.Signal
	out     io.Writer
	claim   *rundir.Claim
	output  output
	// stdout and stderr are the command's ends of the output's pipes. They are open only while it is being started.
	stdout, stderr *os.File
}

// Main reads one order from in, answers on out, and returns when that run is over.
func Main(in io.Reader, out io.Writer) error {
	s := shim{signals: make(chan os.Signal, 4), out: out}
	unfit := s.settle()
	if err := json.NewDecoder(in).Decode(&s.Order); err != nil {
		return fmt.Errorf("reading the order: %w", err)
	}
	if unfit != nil {
		s.answer(receipt{Error: unfit.Error()})
		return unfit
	}
	return s.serve()
}

// answer sends the receipt. It ignores errors, since the run goes on even if the runner is gone.
func (s *shim) answer(r receipt) { _ = json.NewEncoder(s.out).Encode(r) }

func (s *shim) serve() error {
	failpoint.Reach("before-claim")
	claim, err := s.Dir.Claim()
	if errors.Is(err, rundir.ErrTaken) {
		s.answer(receipt{})
		return nil
	}
	if err != nil {
		s.answer(receipt{Error: err.Error()})
		return err
	}
	s.claim = claim
	failpoint.Reach("after-claim")

	began, written := time.Now(), process.BlocksWrittenByChildren()
	pid, err := s.start()
	s.answer(receipt{Claimed: true})
	exit := run.Exit{Code: 127}
	if err != nil {
		exit.StartError = s.output.mask.Text(err.Error())
		exit.Refused = s.Refusal != ""
		err = nil
	} else {
		exit, err = s.superviseMetered(pid)
	}
	s.output.drain()
	s.claim.MakeRoom()
	if exit.Stopped == "" {
		_ = s.untilThereIsRoom(s.output.flush) // Closing reports it.
	}
	// On Windows, open logs could keep whoever sees the exit from removing the directory.
	if incomplete := s.output.close(); incomplete != nil {
		exit.LogError = incomplete.Error()
	}
	if err != nil {
		return err // Processes may remain, so no exit is recorded.
	}
	exit.Confined = s.Confinement != nil
	s.Confinement.Close()
	// Sync what the run wrote before recording its exit, or a power cut could leave a successful run with half of its files. If
	// the disk lost the writes, no exit is recorded. A container's processes are not our children, so their writes are not
	// counted and we always sync.
	if now := process.BlocksWrittenByChildren(); now != written || now < 0 || s.Inside != nil || s.output.printed.Load() > 0 {
		workDir := s.WorkDir
		if s.Inside != nil {
			workDir = "" // WorkDir is only the engine client's directory.
		}
		if err := disk.SyncRun(string(s.Dir), workDir, began); disk.IsLoss(err) {
			return err
		}
	}
	exit.At, exit.Took = time.Now().UTC(), time.Since(began)
	if s.Zone != nil && exit.Code != 0 && exit.Stopped == "" && exit.StartError == "" {
		_ = s.Zone.Record(s.Dir.Path(rundir.ZoneFile)) // Without it, the reader guesses.
	}
	return s.untilThereIsRoom(func() error { return s.claim.Finish(exit) })
}

// untilThereIsRoom repeats a write while the disk is full, unless the run is to stop. The run is still alive meanwhile, so its result is not lost.
func (s *shim) untilThereIsRoom(write func() error) error {
	const pause = 250 * time.Millisecond
	for {
		err := write()
		if !disk.IsFull(err) || s.Dir.StopRequested() {
			return err
		}
		select {
		case received := <-s.signals:
			if received != stopSignal {
				return err
			}
		case <-time.After(pause):
		}
	}
}

func (s *shim) start() (pid int, err error) {
	s.stdout, s.stderr, err = s.output.open(s.Dir, s.Masking)
	if err != nil {
		return 0, err
	}
	defer s.stdout.Close()
	defer s.stderr.Close()
	input := s.Dir.Path(rundir.PromptFile)
	if err := errors.Join(os.WriteFile(s.Dir.Path(rundir.MarkerFile), s.Marker, 0o600), os.WriteFile(input, []byte(s.Input), 0o600)); err != nil {
		return 0, err
	}
	if s.Refusal != "" {
		return 0, errors.New(s.Refusal)
	}
	if s.Inside != nil {
		if err := s.prepareInside(); err != nil {
			return 0, err
		}
	}
	if !s.Stdin {
		input = os.DevNull
	}
	stdin, err := disk.OpenFile(input, os.O_RDONLY)
	if err != nil {
		return 0, err
	}
	defer stdin.Close()
	return s.spawn(stdin)
}

func (s *shim) errNoProgram(name string, why error) error {
	if s.ByHand {
		return fmt.Errorf("cannot run %s: %w; name a program on the terminal's PATH, or give its path from the sandbox", name, why)
	}
	return fmt.Errorf("cannot run %s: %w; install it on the terminal, or set the agent's `binary` or the terminal's `env.PATH`", name, why)
}

// watch waits for the command to end, or for a reason to stop it.
func (s *shim) watch(ended <-chan ending) (exit run.Exit, end ending, done bool) {
	const looksPerStall = 20
	var look <-chan time.Time
	if s.Stall > 0 {
		look = time.Tick(max(s.Stall/looksPerStall, time.Millisecond))
	}
	deadline := time.After(s.Timeout)
	size, grew := int64(0), time.Now()
	for exit.Stopped == "" {
		select {
		case end = <-ended:
			return exit, end, true
		case <-deadline:
			exit.Stopped, exit.Limit = run.ByDeadline, s.Timeout
		case <-s.output.failed:
			exit.Stopped = run.ByLog
		case cause := <-s.metered:
			exit.Stopped = cause
		case received := <-s.signals:
			if received != stopSignal {
				exit.Stopped = run.ByShutdown
			} else if s.Dir.StopRequested() {
				exit.Stopped = run.ByRequest
			}
		case <-look:
			if now := s.output.printed.Load(); now != size {
				size, grew = now, time.Now()
			} else if time.Since(grew) >= s.Stall {
				exit.Stopped, exit.Limit = run.ByStall, s.Stall
			}
		}
	}
	return exit, end, false
}
