package shim

import (
	"errors"
	"fmt"
	"os"
	"os/exec"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/transport/runner/process"
)

// Launcher starts a shim for each order.
type Launcher struct{ argv []string }

// NewLauncher returns a Launcher for the command line that leads to Main.
func NewLauncher(argv ...string) *Launcher { return &Launcher{argv} }

// Launch hands order to a new shim, and reports whether that shim won the claim. After
// an error the run may or may not have started.
func (l *Launcher) Launch(order Order) (claimed bool, err error) {
	to, from, err := l.start()
	if err != nil {
		return false, fmt.Errorf("starting a shim: %w", err)
	}
	defer to.Close()
	defer from.Close()
	var answer receipt
	if err = json.NewEncoder(to).Encode(order); err == nil {
		err = json.NewDecoder(from).Decode(&answer)
	}
	switch {
	case err != nil:
		return false, fmt.Errorf("the shim gave no answer: %w", err)
	case answer.Error != "":
		return false, errors.New(answer.Error)
	}
	return answer.Claimed, nil
}

// start returns the pipes to and from a new shim.
func (l *Launcher) start() (to, from *os.File, err error) {
	stdin, to, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer stdin.Close()
	from, stdout, err := os.Pipe()
	if err != nil {
		return nil, nil, errors.Join(err, to.Close())
	}
	defer stdout.Close()

	cmd := exec.Command(l.argv[0], l.argv[1:]...)
	cmd.Stdin = stdin
	cmd.Stdout = stdout
	cmd.Dir = "/"
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1") // Fewer threads: it starts sooner and stays smaller.
	if err := process.StartDetached(cmd); err != nil {
		return nil, nil, errors.Join(err, to.Close(), from.Close())
	}
	go cmd.Wait() //nolint:errcheck // Only to reap it: the run directory says how it ended.
	return to, from, nil
}
