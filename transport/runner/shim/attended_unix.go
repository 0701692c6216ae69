//go:build unix

package shim

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/creack/pty"
	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/run"
	"agentsctl/transport/runner/rundir"
)

// An attended shim runs a person's command on its own stdin, stdout and stderr. It gets its order on orderFD, and answers on
// receiptFD. When orderFD closes, as it does if the runner dies, it ends the command.
const orderFD, receiptFD = 3, 4

// exitHungUp is the exit code of a shim that could not see its command to its end.
const exitHungUp = 255

// Attend starts an attended shim, and returns once its command is running. With a window, the command gets a TTY of that size.
func (l *Launcher) Attend(order Order, window run.Window) (_ *Attended, err error) {
	a := &Attended{cmd: exec.Command(l.argv[0], AttendArg)}
	a.cmd.Dir, a.cmd.Env = "/", append(os.Environ(), "GOMAXPROCS=1")
	order.ByHand = true
	order.TTY = window != (run.Window{})
	a.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: order.TTY}
	defer func() {
		if err != nil {
			a.Close()
		}
	}()
	receipts, err := a.start(order.TTY, window)
	if err != nil {
		return nil, fmt.Errorf("starting a shim: %w", err)
	}
	var answer receipt
	if err = json.NewEncoder(a.orders).Encode(order); err == nil {
		err = json.NewDecoder(receipts).Decode(&answer)
	}
	switch {
	case err != nil:
		err = fmt.Errorf("the shim gave no answer: %w", err)
	case answer.Error != "":
		err = errors.New(answer.Error)
	case !answer.Claimed:
		err = rundir.ErrTaken
	default:
		return a, nil
	}
	go a.Wait() // Only to reap it.
	return nil, err
}

// start makes the streams, and starts the shim with its ends of them.
func (a *Attended) start(hasTTY bool, window run.Window) (receipts *os.File, err error) {
	var theirs []*os.File
	defer func() {
		for _, file := range theirs {
			_ = file.Close()
		}
	}()
	keep := func(our, their *os.File, failure error) (_, _ *os.File) {
		a.files, theirs = append(a.files, our), append(theirs, their)
		err = errors.Join(err, failure)
		return our, their
	}
	pipeTo := func() (our, their *os.File) {
		their, our, failure := os.Pipe()
		return keep(our, their, failure)
	}
	a.cmd.ExtraFiles = make([]*os.File, 2)
	a.orders, a.cmd.ExtraFiles[0] = pipeTo()
	receipts, a.cmd.ExtraFiles[1] = keep(os.Pipe())
	if hasTTY {
		master, tty := keep(pty.Open())
		a.Stdin, a.Stdout = master, master
		a.cmd.Stdin, a.cmd.Stdout, a.cmd.Stderr = tty, tty, tty
		a.Resize(window)
	} else {
		a.Stdin, a.cmd.Stdin = pipeTo()
		a.Stdout, a.cmd.Stdout = keep(os.Pipe())
		a.Stderr, a.cmd.Stderr = keep(os.Pipe())
	}
	if err != nil {
		return nil, err
	}
	return receipts, a.cmd.Start()
}

// Resize does nothing if there is no TTY, or no longer one.
func (a *Attended) Resize(window run.Window) {
	_ = pty.Setsize(a.Stdin, &pty.Winsize{Rows: window.Rows, Cols: window.Columns})
}

// AttendMain is an attended shim. It returns its command's exit code, once no process of that is left.
func AttendMain() int {
	syscall.CloseOnExec(orderFD)
	syscall.CloseOnExec(receiptFD)
	orders := os.NewFile(orderFD, "orders")
	s := shim{signals: make(chan os.Signal, 4), out: os.NewFile(receiptFD, "receipts"), stdout: os.Stdout, stderr: os.Stderr}
	stopped := make(chan os.Signal, 1)
	signal.Notify(stopped, syscall.SIGCHLD)
	err := errors.Join(s.settle(), json.NewDecoder(orders).Decode(&s.Order))
	if err == nil {
		s.claim, err = s.Dir.Claim()
	}
	if errors.Is(err, rundir.ErrTaken) {
		s.answer(receipt{})
		return exitHungUp
	}
	var pid int
	if err == nil && s.Inside != nil {
		err = s.prepareInside()
	}
	if err == nil {
		defer s.Confinement.Close()
		pid, err = s.spawn(os.Stdin)
	}
	if err != nil {
		s.answer(receipt{Error: err.Error()})
		return exitHungUp
	}
	s.answer(receipt{Claimed: true})
	go func() {
		_, _ = io.Copy(io.Discard, orders)
		_ = syscall.Kill(-pid, syscall.SIGHUP) // An interactive shell ignores TERM.
		s.signals <- syscall.SIGTERM
	}()
	go func() { // After Ctrl-Z there would be no shell to return to.
		for range stopped {
			_ = syscall.Kill(-pid, syscall.SIGCONT)
		}
	}()
	s.Timeout = math.MaxInt64
	exit, err := s.supervise(pid)
	if err != nil {
		fmt.Fprintln(os.Stderr, "agentsctl:", err)
		return exitHungUp
	}
	_ = s.claim.Finish(exit) // Nobody reads it, but it frees the room that the claim took.
	return exit.Code
}
