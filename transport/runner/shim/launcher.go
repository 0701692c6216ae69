package shim

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// Launcher starts shims. It keeps one started ahead of need, which takes the start
// of a process off the path of a step. A spare ends by itself with the runner.
type Launcher struct {
	argv  []string
	spare chan *waiting
}

// waiting is a shim that has no order yet.
type waiting struct{ orders, receipts *os.File }

// NewLauncher returns a Launcher for the command line that leads to Main.
func NewLauncher(argv ...string) *Launcher {
	return &Launcher{argv: argv, spare: make(chan *waiting, 1)}
}

// Launch hands order to a shim, and reports whether that shim won the claim. After
// an error the run may or may not have started.
func (l *Launcher) Launch(order Order) (claimed bool, err error) {
	var shim *waiting
	select {
	case shim = <-l.spare:
	default:
		if shim, err = l.spawn(); err != nil {
			return false, fmt.Errorf("starting a shim: %w", err)
		}
	}
	defer shim.close()
	var answer receipt
	if err = json.NewEncoder(shim.orders).Encode(order); err == nil {
		err = json.NewDecoder(shim.receipts).Decode(&answer)
	}
	go l.Prepare()
	switch {
	case err != nil:
		return false, fmt.Errorf("the shim gave no answer: %w", err)
	case answer.Error != "":
		return false, errors.New(answer.Error)
	}
	return answer.Claimed, nil
}

// Prepare starts a spare shim if there is none. A failure is left for Launch to meet.
func (l *Launcher) Prepare() {
	if len(l.spare) > 0 {
		return
	}
	if shim, err := l.spawn(); err == nil {
		select {
		case l.spare <- shim:
		default:
			shim.close()
		}
	}
}

func (l *Launcher) spawn() (*waiting, error) {
	stdin, orders, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	receipts, stdout, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, orders.Close())
	}
	defer stdout.Close()
	shim := &waiting{orders, receipts}

	cmd := exec.Command(l.argv[0], l.argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Dir = stdin, stdout, "/"
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1") // Fewer threads: it starts sooner and stays smaller.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		shim.close()
		return nil, err
	}
	go cmd.Wait() //nolint:errcheck // Only to reap it: the run directory says how it ended.
	return shim, nil
}

func (w *waiting) close() {
	_ = w.orders.Close()
	_ = w.receipts.Close()
}
