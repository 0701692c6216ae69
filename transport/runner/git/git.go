// Package git runs the terminal's own git for a runner. It finds out which paths git ignores, pushes a
// sandbox as a branch, and keeps a clone in sync with a remote branch. It writes to none of the user's
// repositories except the remote, or a source that is given a new branch, and runs none of their hooks.
package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"agentsctl/domain/secret"
	"agentsctl/transport/runner/process"
)

// literalPaths keeps git from reading a path as a pattern.
const literalPaths = "GIT_LITERAL_PATHSPECS=1"

// pipeLimit is how long a helper that outlives git, in a session of its own, may hold up a call.
const pipeLimit = 30 * time.Second

// Git runs git commands.
type Git struct {
	Env []string
	// Dir is the working directory. If it is empty, / is used.
	Dir string
	// Flags come before each command.
	Flags []string
	// thorough makes a command fail if git skips a path with only a warning.
	thorough bool
}

func (g Git) with(env ...string) Git {
	g.Env = slices.Concat(g.Env, env)
	return g
}

// configured returns a Git with key=value settings that override every config file.
func (g Git) configured(settings ...string) Git {
	for _, setting := range settings {
		g.Flags = slices.Concat(g.Flags, []string{"-c", setting})
	}
	return g
}

func (g Git) in(dir string) Git {
	g.Dir = dir
	return g
}

// offline keeps git from fetching a missing object by whatever means a repository's config names.
func (g Git) offline() Git { return g.with("GIT_ALLOW_PROTOCOL=none") }

// Run returns what a command printed.
func (g Git) Run(ctx context.Context, args ...string) (string, error) {
	return g.feed(ctx, "", args...)
}

func (g Git) feed(ctx context.Context, input string, args ...string) (string, error) {
	var out strings.Builder
	err := g.stream(ctx, input, &out, args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}

func (g Git) stream(ctx context.Context, input string, out io.Writer, args ...string) error {
	return g.pipe(ctx, strings.NewReader(input), out, args...)
}

func (g Git) pipe(ctx context.Context, input io.Reader, out io.Writer, args ...string) error {
	// We parse some messages, so they must be in English. Optional locks would rewrite a submodule's index.
	env := append(slices.Clone(g.Env), "GIT_TERMINAL_PROMPT=0", "LC_ALL=C", "GIT_OPTIONAL_LOCKS=0")
	cmd := process.Command(ctx, env, cmp.Or(g.Dir, "/"), slices.Concat(program(), g.Flags, args))
	var said bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = input, out, &said
	cmd.WaitDelay = pipeLimit
	err := process.Run(cmd)
	if g.thorough && passedOver(said.String()) {
		err = errors.New("a path was passed over")
	}
	if err != nil {
		const shown = 2000
		// Mask before cutting, or the part of a secret that is left would not be recognised.
		masked := secret.NewMask(secret.Credentials(g.Env)).Text(said.String())
		return fmt.Errorf("git %s: %w: %s", args[0], err, strings.TrimSpace(masked[max(0, len(masked)-shown):]))
	}
	return nil
}

func program() []string {
	argv := []string{"git", "-c", "core.fsmonitor=false"}
	if runtime.GOOS == "windows" { // A sandbox's paths are longer than its source's.
		argv = append(argv, "-c", "core.longpaths=true")
	}
	return argv
}

func passedOver(said string) bool {
	for line := range strings.Lines(said) {
		// A path in the work tree is relative. An absolute path is one of git's config files.
		denied := strings.HasSuffix(line, ": Permission denied\n") && !filepath.IsAbs(strings.TrimPrefix(line, "warning: unable to access '"))
		if denied || strings.HasPrefix(line, "warning: could not open directory") || strings.HasPrefix(line, "Ignoring path") {
			return true
		}
	}
	return false
}

// Exited reports whether err is git's exit with that code.
func Exited(err error, code int) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == code || code == notInstalled && errors.Is(err, exec.ErrNotFound)
}

// The exit codes that callers check for.
const (
	answeredNo   = 1
	notInstalled = 127
	gaveUp       = 128
)

func fields(text string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return c == 0 })
}
