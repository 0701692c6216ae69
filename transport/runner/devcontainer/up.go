package devcontainer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"strings"
	"time"

	"agentsctl/domain/container"
	"agentsctl/transport/runner/process"
)

// abortGrace lets an engine's client cancel the build that it began.
const abortGrace = 2 * time.Second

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
	// Folder has been through Resolve.
	Folder string
	// Confined keeps a repository around Folder from being mounted.
	Confined bool
	Recreate bool
	Timeout  time.Duration
	// Log is the file for the CLI's log, which may hold secrets. It is left only after a failure.
	Log string
	// Began is told the CLI's process, for Abort.
	Began func(process.Identity)
}

// outcome is the line that `up` prints.
type outcome struct {
	Outcome, Message, Description                  string
	ContainerID, RemoteUser, RemoteWorkspaceFolder string
	MergedConfiguration                            configuration
}

// configuration is the part of a devcontainer.json that is used.
type configuration struct {
	RemoteEnv, ContainerEnv map[string]*string
	UserEnvProbe            string
}

// Up runs `devcontainer up`. After an error it stops whatever container that left.
func (c CLI) Up(ctx context.Context, up Up) (Container, error) {
	if info, err := os.Stat(up.Folder); err != nil || !info.IsDir() {
		return Container{}, fmt.Errorf("%s is not a directory on the terminal; correct the resource's location", up.Folder)
	}
	result, err := c.up(ctx, up)
	var ready Container
	if err == nil {
		ready, err = c.Engine.describe(ctx, up.Folder, result)
	}
	if err == nil {
		_ = os.Remove(up.Log) // The next start replaces it anyway.
		return ready, nil
	}
	if stuck := c.Engine.Stop(ctx, up.Folder, result.ContainerID, false); stuck != nil && result.ContainerID != "" {
		err = fmt.Errorf("%w\nIts container could not be stopped: %w", err, stuck)
	}
	return Container{}, err
}

func (c CLI) up(ctx context.Context, up Up) (outcome, error) {
	args := []string{"up", "--docker-path", c.Engine.Program, "--workspace-folder", up.Folder, "--include-merged-configuration"}
	if up.Confined {
		args = append(args, "--mount-workspace-git-root=false")
	}
	if up.Recreate {
		args = append(args, "--remove-existing-container")
	}
	log, err := os.OpenFile(up.Log, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return outcome{}, err
	}
	defer log.Close()
	limited, cancel := context.WithCancel(ctx)
	defer cancel()
	if up.Timeout > 0 {
		defer time.AfterFunc(up.Timeout, cancel).Stop()
	}
	var stdout bytes.Buffer
	cmd := command(limited, c.Engine.Env, c.Program, args...)
	cmd.Stdout, cmd.Stderr, cmd.Dir = &stdout, log, up.Folder
	cmd.Cancel = func() error { return Abort(ctx, process.Identify(cmd.Process.Pid)) }
	if err := cmd.Start(); err != nil {
		return outcome{}, fmt.Errorf("starting the devcontainer CLI: %w", err)
	}
	up.Began(process.Identify(cmd.Process.Pid))
	err = cmd.Wait()

	result := parseOutcome(stdout.String())
	switch {
	case result.Outcome == "success" && (err == nil || errors.Is(err, exec.ErrWaitDelay)):
		return result, nil
	case limited.Err() != nil:
		result.Message, result.Description = "", fmt.Sprintf("it timed out after %s", up.Timeout)
	case result.Outcome == "":
		result.Description = fmt.Sprintf("it printed no result (%s)", cmd.ProcessState)
	}
	return result, c.explain(ctx, up, result)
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

// parseOutcome takes the last line that is one, since a wrapper or a hook may print others.
func parseOutcome(stdout string) (last outcome) {
	for line := range strings.Lines(stdout) {
		var parsed outcome
		// A field of the wrong type, which the CLI lets through, is an error that leaves the rest filled in.
		if _ = json.Unmarshal([]byte(line), &parsed); parsed.Outcome != "" {
			last = parsed
		}
	}
	return last
}

// describe completes what a successful `up` said.
func (e Engine) describe(ctx context.Context, hostFolder string, result outcome) (Container, error) {
	folder := cmp.Or(result.RemoteWorkspaceFolder, container.DefaultFolder)
	switch {
	case result.ContainerID == "":
		return Container{}, errors.New("`devcontainer up` reported success, but named no container")
	case !path.IsAbs(folder):
		return Container{}, fmt.Errorf("`devcontainer up` gave the remoteWorkspaceFolder %q, which is not absolute; correct workspaceFolder in devcontainer.json", folder)
	}
	shellEnv := make(chan map[string]string, 1)
	go func() {
		shellEnv <- e.probe(ctx, result.ContainerID, result.RemoteUser, result.MergedConfiguration.UserEnvProbe)
	}()
	details, err := e.Inspect(ctx, result.ContainerID)
	ready := Container{
		Started:   container.Started{ID: result.ContainerID, Image: details.Config.Image, User: result.RemoteUser, Folder: folder},
		Mounts:    []container.Paths{{Host: hostFolder, Folder: folder}},
		ShellEnv:  <-shellEnv,
		RemoteEnv: substitute(result.MergedConfiguration.RemoteEnv, variables(details.Config.Env)),
	}
	if err == nil && !details.Running() {
		err = errors.New("the container ended as soon as it was up; give it a command that keeps running, or set overrideCommand in devcontainer.json")
	}
	return ready, err
}
