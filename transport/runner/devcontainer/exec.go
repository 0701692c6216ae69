package devcontainer

import (
	"context"
	_ "embed" // For the scripts.
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	//go:embed sweep.sh
	sweepScript string
	//go:embed wrap.sh
	wrapScript string
)

const (
	shell = "/bin/sh"
	// scriptName is our scripts' $0.
	scriptName = "agentsctl"
	// markVariable is inherited by a command's processes, and identifies them. All its values have the same length, so that a
	// search for one cannot match another. They are numbers, so that they can also serve as a resource limit: see sweep.sh.
	markVariable = "AGENTS_RUN_MARK"
	// carrierPrefix begins the names of the variables that carry a command's variables through the engine's client. Under its own
	// name, a variable such as DOCKER_HOST or PATH would affect the client itself.
	carrierPrefix = "AGENTS_CARRY_"
)

// Command is something to run in a container.
type Command struct {
	Argv []string
	// WorkDir is a path in the container.
	WorkDir string
	// TerminalEnv is overridden by the configuration's remoteEnv, which is overridden by Env.
	TerminalEnv map[string]string
	Env         []string
	// Stdin says that the client's input is to be passed on.
	Stdin bool
	// TTY gives the command one. The client must have one too.
	TTY bool
	// Grace is the time between TERM and KILL for what the command leaves behind.
	Grace time.Duration
}

// Family identifies one command's processes in a container. It holds no secret.
type Family struct {
	Container string `json:"container"`
	User      string `json:"user,omitempty"`
	Mark      string `json:"mark"`
}

// Client is the command line on the host that runs a Command in a container. If it succeeds, no process of the Family is left. If
// it ends in any other way, only a Sweep can guarantee that.
type Client struct {
	Argv, Env []string
	Family    Family
	// Changes are the command's variables that differ from the container's own.
	Changes []string
}

// Client builds the Client for a command, and starts nothing. The Argv that it returns contains no variable's value.
func (e Engine) Client(c Container, command Command) Client {
	family := Family{Container: c.ID, User: c.User, Mark: newMark()}
	env, options := slices.Clone(e.Env), append(execAs(c.User), "-w", command.WorkDir, "-e", family.Mark)
	if command.Stdin {
		options = append(options, "-i")
	}
	if command.TTY {
		options = append(options, "-t")
	}
	carry := func(suffix, value string) string {
		name := carrierPrefix + suffix
		env, options = append(env, name+"="+value), append(options, "-e", name)
		return name
	}
	// On the command line, the script would fill `ps` and match a run's `pkill -f`.
	script := carry("SCRIPT", sweepScript+wrapScript)
	wrapper := []string{c.ID, shell, "-c", `eval "$` + script + `"`, scriptName, family.Mark, centiseconds(command.Grace)}
	changes := c.changes(command)
	for i, change := range changes {
		wrapper = append(wrapper, carry(strconv.Itoa(i), change))
	}
	return Client{slices.Concat([]string{e.Program}, options, wrapper, []string{"--"}, command.Argv), env, family, changes}
}

func newMark() string {
	const least int64 = 1e17
	return markVariable + "=" + strconv.FormatInt(least+rand.N(9*least), 10)
}

func execAs(user string) []string {
	if user == "" {
		return []string{"exec"}
	}
	return []string{"exec", "-u", user}
}

func centiseconds(d time.Duration) string { return strconv.FormatInt(max(d.Milliseconds(), 0)/10, 10) }

// Sweep sends TERM to a family, waits for grace, then sends KILL. If it returns no error, no process of the family is left.
// stopped says that this is because the container itself is no longer running.
func (e Engine) Sweep(ctx context.Context, family Family, grace time.Duration) (stopped bool, err error) {
	sweepAs := func(user string, members []string) ([]string, error) {
		args := []string{family.Container, shell, "-c", sweepScript + `sweep_or_list "$@"`, scriptName, family.Mark, centiseconds(grace)}
		listed, err := e.run(ctx, grace+answerLimit, slices.Concat(execAs(user), args, members)...)
		return strings.Fields(listed), err
	}
	// A container's root may be unable to read other users' environments, so sweep as the user first and give
	// root the list of what is left.
	left, err := sweepAs(family.User, nil)
	if err == nil && len(left) > 0 {
		left, err = sweepAs("0", left)
	}
	if err == nil && len(left) > 0 {
		err = errors.New("even root may not signal them")
	}
	if err == nil {
		return false, nil
	}
	if details, unknown := e.Inspect(ctx, family.Container); errors.Is(unknown, ErrMissing) || details.stopped() {
		return true, nil
	}
	return false, fmt.Errorf("the run may still have processes in container %.12s: %w", family.Container, err)
}
