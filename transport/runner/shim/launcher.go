package shim

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"agentsctl/transport/runner/process"
)

// Launcher starts shims. One that has just finished a quick run gets the next order,
// since starting a process costs more than such a run does.
type Launcher struct {
	argv []string
	idle chan *channel
}

// channel leads to one shim, which ends once it is closed and any run is over.
type channel struct {
	orders, receipts *os.File
	answers          *json.Decoder
}

// NewLauncher returns a Launcher for the command line that leads to Main.
func NewLauncher(argv ...string) *Launcher {
	return &Launcher{argv: argv, idle: make(chan *channel)}
}

// Launch hands order to a shim, and reports whether that shim won the claim. After
// an error the run may or may not have started. over is closed once the run has ended, if it was a quick one.
func (l *Launcher) Launch(order Order) (claimed bool, over <-chan struct{}, err error) {
	var shim *channel
	select {
	case shim = <-l.idle:
	default:
		if shim, err = l.spawn(); err != nil {
			return false, nil, fmt.Errorf("starting a shim: %w", err)
		}
	}
	var answer receipt
	if err = json.NewEncoder(shim.orders).Encode(order); err == nil {
		err = shim.answers.Decode(&answer)
	}
	ended := make(chan struct{})
	go l.offerAgain(shim, ended)
	switch {
	case err != nil:
		return false, nil, fmt.Errorf("the shim gave no answer: %w", err)
	case answer.Error != "":
		return false, nil, errors.New(answer.Error)
	}
	return answer.Claimed, ended, nil
}

func (l *Launcher) offerAgain(shim *channel, ended chan<- struct{}) {
	_ = shim.receipts.SetReadDeadline(time.Now().Add(quickRun)) // Without one, the wait lasts as long as the run.
	if shim.answers.Decode(&receipt{}) == nil && shim.receipts.SetReadDeadline(time.Time{}) == nil {
		close(ended)
		select {
		case l.idle <- shim:
			return
		case <-time.After(quickRun):
		}
	}
	shim.close()
}

func (l *Launcher) spawn() (*channel, error) {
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
	shim := &channel{orders, receipts, json.NewDecoder(receipts)}

	cmd := exec.Command(l.argv[0], l.argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Dir = stdin, stdout, "/"
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1") // Fewer threads: it starts sooner and stays smaller.
	if err := process.StartDetached(cmd); err != nil {
		shim.close()
		return nil, err
	}
	go cmd.Wait() //nolint:errcheck // Only to reap it: the run directory says how it ended.
	return shim, nil
}

func (c *channel) close() {
	_ = c.orders.Close()
	_ = c.receipts.Close()
}
