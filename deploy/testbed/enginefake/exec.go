package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// inside, with a container's id, is in the environment of every process that counts as in it.
const inside = "FAKE_CONTAINER="

func (s store) exec(flags *flag.FlagSet, args []string) error {
	var env values
	interactive, dir := flags.Bool("interactive", false, ""), flags.String("workdir", "", "")
	flags.String("user", "", "")
	flags.Var(&env, "env", "")
	alias(flags, "interactive", "i", "workdir", "w", "user", "u", "env", "e")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() < 2 {
		return errors.New("exec needs a container and a command")
	}
	cmd := &exec.Cmd{Args: flags.Args()[1:], Dir: *dir, Stdout: os.Stdout, Stderr: os.Stderr}
	if *interactive {
		cmd.Stdin = os.Stdin
	}
	for _, variable := range env {
		if strings.Contains(variable, "=") {
			cmd.Env = append(cmd.Env, variable)
		} else if value, set := os.LookupEnv(variable); set {
			cmd.Env = append(cmd.Env, variable+"="+value)
		}
	}
	return s.runIn(flags.Arg(0), cmd)
}

// runIn gives a command a session of its own, so that as with a real engine it outlives this client.
func (s store) runIn(name string, cmd *exec.Cmd) error {
	// It starts under the lock, so that a stop either comes first or finds it.
	err := s.each([]string{name}, func(_ *containers, c *container) (err error) {
		if !c.State.Running {
			return exit{255, "can only create exec sessions on running containers: container state improper"}
		}
		cmd.Env = slices.Concat(c.Config.Env, cmd.Env, []string{inside + c.ID})
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		if cmd.Dir == "" {
			cmd.Dir = c.Config.WorkingDir
		}
		cmd.Path, err = lookPath(cmd)
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			return exit{127, "unable to start container process: " + err.Error()}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := cmd.Wait(); cmd.ProcessState == nil || cmd.ProcessState.Success() {
		return err
	}
	if status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return exit{code: 128 + int(status.Signal())}
	}
	return exit{code: cmd.ProcessState.ExitCode()}
}

// lookPath goes by the command's PATH and not the client's.
func lookPath(cmd *exec.Cmd) (string, error) {
	if strings.Contains(cmd.Args[0], "/") {
		return cmd.Args[0], nil
	}
	path, _ := lookup(cmd.Env, "PATH")
	for _, dir := range filepath.SplitList(path) {
		if found, err := exec.LookPath(filepath.Join(dir, cmd.Args[0])); err == nil {
			return found, nil
		}
	}
	return "", fmt.Errorf("exec: %q: %w", cmd.Args[0], exec.ErrNotFound)
}

func lookup(env []string, name string) (string, bool) {
	for _, variable := range slices.Backward(env) {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value, true
		}
	}
	return "", false
}

// killCommands returns once none is left. Whole groups go, for the sake of children that have cleared their environment.
func killCommands(id string) {
	// A process shows no environment in the middle of an exec, so one look is not enough.
	for emptyLooks := 0; emptyLooks < 2; time.Sleep(5 * time.Millisecond) {
		emptyLooks++
		files, _ := filepath.Glob("/proc/[0-9]*/environ")
		for _, file := range files {
			if env, _ := os.ReadFile(file); !slices.Contains(strings.Split(string(env), "\x00"), inside+id) {
				continue
			}
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			if group, err := syscall.Getpgid(pid); err == nil && group > 1 {
				_ = syscall.Kill(-group, syscall.SIGKILL) // The next look finds any that this missed.
			}
			emptyLooks = 0
		}
	}
}
