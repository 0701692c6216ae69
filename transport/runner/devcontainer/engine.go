// Package devcontainer manages containers. It brings them up with the devcontainer CLI, and does everything else through an
// engine, with commands that Docker and podman have in common. It changes only what a Claim covers. It keeps no state, and leaves
// the ordering of changes to its caller.
package devcontainer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/secret"
	"agentsctl/transport/runner/process"
)

const (
	// answerLimit bounds a question to the engine.
	answerLimit = 10 * time.Second
	// pipeLimit is how long a program's output is waited for after its exit, since a daemon may hold the pipe.
	pipeLimit = 200 * time.Millisecond
)

// ErrMissing means that the engine answered, and has no such container.
var ErrMissing = errors.New("no such container")

// ErrNotRunning means that the engine has the container, but nothing can run in it.
var ErrNotRunning = errors.New("the container is not running")

var saysMissing = regexp.MustCompile(`(?i)no such (container|object)`)

// Engine is a program that takes Docker's commands, and the environment that it runs in.
type Engine struct {
	Program string
	Env     []string
}

// FindEngine looks on env's PATH for the named engine or, with no name, for docker and then podman.
func FindEngine(name string, env []string) (Engine, error) {
	if runtime.GOOS == "windows" {
		return Engine{}, errors.New("a Windows terminal runs no containers; use a Linux terminal, such as an sshd in WSL, or leave `container` out")
	}
	names := []string{"docker", "podman"}
	if name != "" {
		names = []string{name}
	}
	for _, name := range names {
		if program, found := findProgram(name, env); found {
			return Engine{program, env}, nil
		}
	}
	return Engine{}, fmt.Errorf("the terminal has no container engine (looked for %s); install Docker or podman there, "+
		"or name one in the terminal's `container_engine` setting", strings.Join(names, " and "))
}

func findProgram(name string, env []string) (string, bool) {
	dirs := []string{""}
	if !filepath.IsAbs(name) {
		dirs = filepath.SplitList(cmp.Or(variables(env)["PATH"], "/usr/bin:/bin"))
	}
	for _, dir := range dirs {
		if program, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(program) {
			return program, true
		}
	}
	return "", false
}

// variables turns NAME=value pairs into a map.
func variables(pairs []string) map[string]string {
	byName := map[string]string{}
	for _, pair := range pairs {
		if name, value, ok := strings.Cut(pair, "="); ok {
			byName[name] = value
		}
	}
	return byName
}

// command prepares a program whose whole process group ends with ctx, as it may be a wrapper script.
func command(ctx context.Context, env []string, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = env
	cmd.Dir = "/"
	cmd.WaitDelay = pipeLimit
	process.OwnGroup(cmd)
	return cmd
}

// run returns what the engine printed, even if it then failed.
func (e Engine) run(ctx context.Context, limit time.Duration, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := command(ctx, e.Env, e.Program, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	switch called := filepath.Base(e.Program) + " " + args[0]; {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		err = nil
	case ctx.Err() != nil:
		err = fmt.Errorf("`%s` gave no answer in time", called)
	case saysMissing.Match(stderr.Bytes()):
		err = ErrMissing
	default:
		said := secret.NewMask(secret.Credentials(e.Env)).Text(stderr.String())
		err = fmt.Errorf("`%s` failed: %s", called, cmp.Or(lastLines(said, 3), err.Error()))
	}
	return stdout.String(), err
}

// Details is the part of `inspect` that is used.
type Details struct {
	ID      string `json:"Id"`
	Created time.Time
	State   struct{ Status, Error string }
	Config  struct {
		Image, User, WorkingDir string
		Env                     []string
		Labels                  map[string]string
	}
	Mounts []mount
}

// Running reports whether a command can start in the container.
func (d Details) Running() bool { return d.State.Status == "running" }

// stopped is not the opposite of Running: a container that is paused, or still stopping, has processes.
func (d Details) stopped() bool {
	return slices.Contains([]string{"created", "configured", "exited", "stopped", "dead", "removing"}, d.State.Status)
}

// Inspect describes the container that has a name or an id, or returns ErrMissing.
func (e Engine) Inspect(ctx context.Context, name string) (Details, error) {
	text, err := e.run(ctx, answerLimit, "inspect", "--type", "container", "--", name)
	if err != nil {
		return Details{}, err
	}
	var found []Details
	if json.Unmarshal([]byte(text), &found) != nil || len(found) != 1 {
		return Details{}, fmt.Errorf("`%s inspect` did not answer as Docker does; check the terminal's `container_engine` setting", filepath.Base(e.Program))
	}
	return found[0], nil
}

// Check returns nil for a container that is running, and otherwise says what is wrong.
func (e Engine) Check(ctx context.Context, id string) error {
	_, err := e.InspectRunning(ctx, id)
	return err
}

// InspectRunning is Inspect for a container that has to be running.
func (e Engine) InspectRunning(ctx context.Context, id string) (Details, error) {
	details, err := e.Inspect(ctx, id)
	if err == nil && !details.Running() {
		err = fmt.Errorf("%w: it is %s", ErrNotRunning, details.State.Status)
	}
	return details, err
}

// labelled returns the ids of the containers, running or not, that have all the labels. Each is NAME or NAME=value.
func (e Engine) labelled(ctx context.Context, labels ...string) ([]string, error) {
	args := []string{"ps", "-a", "-q", "--no-trunc"}
	for _, label := range labels {
		args = append(args, "--filter", "label="+label)
	}
	return e.list(ctx, args...)
}

func notAnswering(err error) error {
	return fmt.Errorf("the container engine is not answering; start it, or name another in the terminal's `container_engine` setting: %w", err)
}
