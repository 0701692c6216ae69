package devcontainer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/container"
	"agentsctl/transport/runner/process"
)

// abortGrace lets an engine's client cancel the build that it began.
const abortGrace = 2 * time.Second

var errTimedOut = errors.New("the start timed out")

// CLI is the devcontainer program, and the engine that it is to use.
type CLI struct {
	Program string
	Engine  Engine
}

// FindCLI looks for the named program, or `devcontainer`, on the PATH of the engine's environment.
func FindCLI(name string, engine Engine) (CLI, error) {
	name = cmp.Or(name, "devcontainer")
	program, found := findProgram(name, engine.Env)
	if !found {
		return CLI{}, fmt.Errorf("the terminal has no devcontainer CLI (looked for %s); install it there with "+
			"`npm install -g @devcontainers/cli`, or name it in the terminal's `devcontainer` setting", name)
	}
	return CLI{program, engine}, nil
}

// Up asks for a folder's devcontainer.
type Up struct {
	Claim
	// Confined keeps the directories above Folder from being mounted.
	Confined bool
	// Source is the directory that a sandbox was made from, if any. No container may write there.
	Source   string
	Recreate bool
	Timeout  time.Duration
	// Log is the file for the CLI's log, which may hold secrets. It is left only after a failure.
	Log string
	// Began is called with each process that the start waits for, so that the caller can pass it to Abort.
	Began func(process.Identity)
	// Store makes the Ledger durable. It is called before anything that the Ledger lists is created.
	Store func() error
	// Instead, unless it is nil, is the setup to start from in place of the folder's.
	Instead *Setup
	// Initialized, unless it is nil, is called after the initializeCommand, before anything runs in a container.
	Initialized func() error
	// resumes says that the container already exists, and is reused.
	resumes bool
}

// outcome is the line that `up` or `run-user-commands` prints.
type outcome struct {
	Outcome, Message, Description                  string
	ContainerID, RemoteUser, RemoteWorkspaceFolder string
	MergedConfiguration                            configuration
}

// configuration is the part of a devcontainer.json that is used.
type configuration struct {
	RemoteEnv, ContainerEnv map[string]*string
	UserEnvProbe            string
	hooks
}

// Up starts a container, checks its mounts, proves that it works in the claim's folder, and only then runs its hooks.
// After an error it stops the claim's containers.
func (c CLI) Up(ctx context.Context, up Up) (Container, error) {
	if info, err := os.Stat(up.Folder); err != nil || !info.IsDir() {
		return Container{}, fmt.Errorf("%s is not a directory on the terminal; correct the resource's location", up.Folder)
	}
	ready, err := c.up(ctx, up)
	if err == nil {
		_ = os.Remove(up.Log) // The next start replaces it anyway.
		return ready, nil
	}
	if stuck := c.Engine.Stop(ctx, up.Claim); stuck != nil && ready.ID != "" {
		err = fmt.Errorf("%w\nIts container could not be stopped: %w", err, stuck)
	}
	return Container{}, err
}

// up sets the container's ID in its result even when it fails, if a container exists.
func (c CLI) up(ctx context.Context, up Up) (ready Container, err error) {
	if err := os.WriteFile(up.Log, nil, 0o600); err != nil {
		return ready, err
	}
	defer os.Remove(up.scratchFile(configSuffix))
	defer os.Remove(up.scratchFile(composeSuffix))
	if up.Instead != nil {
		defer up.makeStandIn(nil) //nolint:errcheck // It only frees the space of the copies.
		if err := up.makeStandIn(up.Instead.Contexts); err != nil {
			return ready, fmt.Errorf("writing the accepted configuration: %w", err)
		}
	}
	limited := ctx
	if up.Timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeoutCause(ctx, up.Timeout, errTimedOut)
		defer cancel()
	}
	held, err := c.Engine.ownedContainers(ctx, up.Claim)
	if err == nil {
		err = c.Engine.noteImages(ctx, up.Claim)
	}
	if err != nil {
		return ready, notAnswering(err)
	}
	options, env, err := c.prepare(limited, up, held)
	if err != nil && limited.Err() != nil {
		return ready, c.explain(limited, up, outcome{Description: "it was interrupted"})
	}
	if err != nil {
		return ready, err
	}
	result, err := c.call(limited, up, env, slices.Concat([]string{"up", "--skip-post-create", "--include-merged-configuration"}, options))
	ready.ID = result.ContainerID
	if err == nil {
		err = c.Engine.refuseSourceMount(ctx, up)
	}
	if err == nil {
		ready, err = c.Engine.describe(ctx, up.Claim, result)
	}
	if err == nil && result.MergedConfiguration.hasHooks() {
		// The CLI's markers in the container say which hooks are due, as they do for `up`.
		_, err = c.call(limited, up, env, slices.Concat([]string{"run-user-commands", "--container-id", ready.ID}, options))
	}
	if err == nil { // A hook may have changed what the shell sets up.
		ready.ShellEnv = c.Engine.probe(ctx, ready.ID, ready.User, result.MergedConfiguration.UserEnvProbe)
	}
	return ready, err
}

// call runs one of the CLI's commands that end by printing an outcome.
func (c CLI) call(ctx context.Context, up Up, env, args []string) (outcome, error) {
	var stdout bytes.Buffer
	err := c.runLogged(ctx, up, &stdout, env, c.Program, args...)
	result := parseOutcome(stdout.String())
	switch {
	case result.Outcome == "success" && err == nil:
		return result, nil
	case result.Outcome == "":
		result.Description = fmt.Sprintf("it printed no result (%v)", cmp.Or(err, errors.New("exit status 0")))
	}
	return result, c.explain(ctx, up, result)
}

// folderOptions returns the options that make all of the CLI's commands read the folder's configuration in the same way.
func (c CLI) folderOptions(up Up) []string {
	options := []string{"--docker-path", c.Engine.Program, "--workspace-folder", up.configFolder()}
	if up.Confined || up.Instead != nil {
		options = append(options, "--mount-workspace-git-root=false")
	}
	return options
}

// prepare returns the CLI's options and variables, and removes the containers that the start replaces.
func (c CLI) prepare(ctx context.Context, up Up, held ownedContainers) (args, env []string, err error) {
	args = c.folderOptions(up)
	if !up.Recreate {
		found, err := c.Engine.findSourceMount(ctx, up, held)
		if err != nil {
			return nil, nil, err
		}
		up.Recreate = found != "" // A container keeps the mounts that it was made with.
	}
	if keep, err := c.keepsEarlier(ctx, up, held.earlier); keep || err != nil {
		if held.earlier.project != "" {
			env = []string{projectVariable + held.earlier.project}
		}
		return args, env, errors.Join(err, up.Store())
	}
	up.resumes = len(held.devcontainers) > 0 && !up.Recreate
	options, env, err := c.isolate(ctx, up)
	if err == nil {
		err = up.Store()
	}
	if err == nil {
		err = c.Engine.removeEarlier(ctx, held.earlier)
	}
	if err == nil && up.Recreate {
		// The CLI's own --remove-existing-container would leave the anonymous volumes behind.
		err = c.Engine.removeContainers(ctx, held.devcontainers)
	}
	return append(args, options...), env, err
}

// keepsEarlier reports whether to reuse a container from a release that set no labels. That container holds its agents' threads,
// so it is reused as long as doing so cannot affect anybody else's containers or volumes.
func (c CLI) keepsEarlier(ctx context.Context, up Up, earlier earlierContainers) (bool, error) {
	switch {
	case len(earlier.ids) == 0 || up.Recreate || up.Instead != nil:
		return false, nil
	case earlier.project != "":
		// In those releases a sandbox's project had the same name as its source's project, and so shared its volumes.
		return !earlier.shared && !up.Confined, nil
	}
	ofFolder, err := c.Engine.labelled(ctx, folderLabel+"="+up.Folder)
	return len(ofFolder) == 1, err
}

// runLogged runs a program in the folder, and appends its output to the log. If stdout is not nil, the
// standard output goes there instead.
func (c CLI) runLogged(ctx context.Context, up Up, stdout io.Writer, env []string, program string, args ...string) error {
	log, err := os.OpenFile(up.Log, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := command(ctx, slices.Concat(c.Engine.Env, env), program, args...)
	cmd.Stdout = cmp.Or[io.Writer](stdout, log)
	cmd.Stderr = log
	cmd.Dir = up.configFolder()
	cmd.Cancel = func() error { return Abort(context.WithoutCancel(ctx), process.Identify(cmd.Process.Pid)) }
	if err := cmd.Start(); err != nil {
		return err
	}
	up.Began(process.Identify(cmd.Process.Pid))
	if err := cmd.Wait(); !errors.Is(err, exec.ErrWaitDelay) {
		return err
	}
	return nil
}

// Abort ends a `devcontainer up`, if it is still running, and the clients that it started.
func Abort(ctx context.Context, cli process.Identity) error {
	if cli.Birth == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, abortGrace+answerLimit)
	defer cancel()
	return process.Family{Command: cli}.Stop(ctx, abortGrace)
}

// parseOutcome returns the last line that is an outcome, since a wrapper or a hook may print other lines.
func parseOutcome(stdout string) (last outcome) {
	for line := range strings.Lines(stdout) {
		var parsed outcome
		// Ignore the error. The CLI lets a field of the wrong type through, and Unmarshal still fills in the other fields.
		_ = json.Unmarshal([]byte(line), &parsed)
		if parsed.Outcome != "" {
			last = parsed
		}
	}
	return last
}

// describe builds a Container from the outcome of a successful `up`. It does not fill in ShellEnv.
func (e Engine) describe(ctx context.Context, claim Claim, result outcome) (Container, error) {
	folder := cmp.Or(result.RemoteWorkspaceFolder, container.DefaultFolder)
	switch {
	case result.ContainerID == "":
		return Container{}, errors.New("`devcontainer up` reported success, but named no container")
	case !path.IsAbs(folder):
		return Container{Started: container.Started{ID: result.ContainerID}}, fmt.Errorf("`devcontainer up` gave the remoteWorkspaceFolder %q, which is not absolute; correct workspaceFolder in devcontainer.json", folder)
	}
	details, err := e.Inspect(ctx, result.ContainerID)
	if err == nil && !details.Running() {
		err = errors.New("the container ended as soon as it was up; give it a command that keeps running, or set overrideCommand in devcontainer.json")
	}
	var paths container.Paths
	if err == nil {
		paths, err = e.prove(ctx, claim, details, result.RemoteUser, path.Clean(folder))
	}
	return Container{
		Started:   container.Started{ID: result.ContainerID, Image: details.Config.Image, User: result.RemoteUser, Folder: folder},
		Location:  claim.Folder,
		Mounts:    []container.Paths{paths},
		RemoteEnv: substitute(result.MergedConfiguration.RemoteEnv, variables(details.Config.Env)),
	}, err
}
