package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"
)

const folderLabel = "devcontainer.local_folder"

// The hooks that the fake runs.
const (
	postCreate = "postCreateCommand"
	postStart  = "postStartCommand"
)

// outcome is the line that `up` prints.
type outcome struct {
	Outcome       string  `json:"outcome"`
	Message       string  `json:"message,omitempty"`
	Description   string  `json:"description,omitempty"`
	ContainerID   string  `json:"containerId,omitempty"`
	User          string  `json:"remoteUser,omitempty"`
	Folder        string  `json:"remoteWorkspaceFolder,omitempty"`
	Configuration *merged `json:"mergedConfiguration,omitempty"`
}

// merged is a configuration as the CLI prints it, with a list for each kind of hook.
type merged struct {
	config
	PostCreateCommands []command `json:"postCreateCommands,omitempty"`
	PostStartCommands  []command `json:"postStartCommands,omitempty"`
}

func (c config) merged() *merged {
	m := &merged{config: c}
	if c.PostCreate != nil {
		m.PostCreateCommands = []command{c.PostCreate}
	}
	if c.PostStart != nil {
		m.PostStartCommands = []command{c.PostStart}
	}
	return m
}

// folderFlags declares the flags that the CLI's commands have in common.
func folderFlags(flags *flag.FlagSet) (folder, engine *string, labels *values) {
	labels = &values{}
	flags.Var(labels, "id-label", "")
	flags.Bool("mount-workspace-git-root", true, "")
	return flags.String("workspace-folder", "", ""), flags.String("docker-path", "docker", ""), labels
}

func (s store) up(flags *flag.FlagSet, args []string) error {
	folder, engine, labels := folderFlags(flags)
	recreate, withMerged := flags.Bool("remove-existing-container", false, ""), flags.Bool("include-merged-configuration", false, "")
	skipHooks := flags.Bool("skip-post-create", false, "")
	if err := flags.Parse(args); err != nil {
		return exit{1, err.Error()}
	}
	if len(*labels) == 0 {
		*labels = values{folderLabel + "=" + filepath.Clean(*folder)}
	}
	result, err := s.bringUp(*engine, filepath.Clean(*folder), *labels, *recreate)
	if err == nil && !*skipHooks {
		result.Description, err = s.runHooks(result.ContainerID, *folder)
		if err != nil {
			result = outcome{ContainerID: result.ContainerID, Description: result.Description}
		}
	}
	if !*withMerged {
		result.Configuration = nil
	}
	return report(result, err)
}

func (s store) runUserCommands(flags *flag.FlagSet, args []string) error {
	folder, _, _ := folderFlags(flags)
	id := flags.String("container-id", "", "")
	if err := flags.Parse(args); err != nil {
		return exit{1, err.Error()}
	}
	description, err := s.runHooks(*id, *folder)
	return report(outcome{Outcome: "success", Description: description}, err)
}

// readConfiguration merges nothing in, since the fake's images have no metadata.
func readConfiguration(flags *flag.FlagSet, args []string) error {
	folder, _, _ := folderFlags(flags)
	flags.Bool("include-merged-configuration", false, "")
	if err := flags.Parse(args); err != nil {
		return exit{1, err.Error()}
	}
	conf, err := readConfig(*folder)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(outcome{Configuration: conf.merged()})
}

func report(result outcome, err error) error {
	if err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		result.Outcome, result.Message, result.Description = "error", err.Error(), cmp.Or(result.Description, err.Error())
		err = exit{code: 1}
	}
	return errors.Join(err, json.NewEncoder(os.Stdout).Encode(result))
}

func (s store) bringUp(engine, folder string, labels []string, recreate bool) (outcome, error) {
	conf, err := readConfig(folder)
	if err != nil {
		return outcome{}, err
	}
	// The real CLI begins by asking the engine, and so fails with one that is missing or broken.
	ask := exec.Command(engine, "ps", "-q", "-a", "--filter", "label="+folderLabel+"="+folder)
	ask.Stderr = os.Stderr
	if ask.Run() != nil {
		return outcome{}, exit{1, "Command failed: " + strings.Join(ask.Args, " ")}
	}
	c, err := s.startFor(labels, conf, recreate)
	if err != nil {
		return outcome{}, err
	}
	conf.resolveRemoteEnv(c.Config.Env)
	return outcome{
		Outcome: "success", ContainerID: c.ID, User: cmp.Or(conf.RemoteUser, "root"),
		Folder: cmp.Or(conf.WorkspaceFolder, folder), Configuration: conf.merged(),
	}, nil
}

// runHooks runs those that are due, and describes the one that fails. As with the
// real CLI, a postCreateCommand that failed is not tried again in the same container.
func (s store) runHooks(id, folder string) (description string, err error) {
	conf, err := readConfig(folder)
	if err != nil {
		return "", err
	}
	var due, remoteEnv []string
	if err := s.each([]string{id}, func(_ *containers, c *container) error {
		due, remoteEnv = c.Due, conf.resolveRemoteEnv(c.Config.Env)
		c.Due = nil
		return nil
	}); err != nil {
		return "", err
	}
	for _, name := range due {
		hook := map[string]command{postCreate: conf.PostCreate, postStart: conf.PostStart}[name]
		if hook != nil && s.runIn(id, &exec.Cmd{Args: hook, Dir: folder, Env: remoteEnv, Stdout: os.Stderr, Stderr: os.Stderr}) != nil {
			return name + " from devcontainer.json failed.", exit{1, "Command failed: " + strings.Join(hook, " ")}
		}
	}
	return "", nil
}

// startFor returns the running container that has the labels.
func (s store) startFor(labels []string, conf config, recreate bool) (c *container, err error) {
	err = s.with(func(all *containers) error {
		if i := slices.IndexFunc(*all, func(c *container) bool { return !slices.ContainsFunc(labels, c.lacks) }); i >= 0 {
			c = (*all)[i]
		}
		if c != nil && recreate {
			all.remove(c)
			c = nil
		}
		if c == nil {
			if c, err = s.create("", conf.Image); err != nil {
				return err
			}
			c.Config.Labels = map[string]string{}
			for _, label := range labels {
				name, value, _ := strings.Cut(label, "=")
				c.Config.Labels[name] = value
			}
			for name, value := range conf.ContainerEnv {
				c.Config.Env = append(c.Config.Env, name+"="+value)
			}
			*all = append(*all, c)
			c.Due = []string{postCreate, postStart}
		} else if !c.State.Running {
			c.start()
			if !slices.Contains(c.Due, postStart) {
				c.Due = append(c.Due, postStart)
			}
		}
		return nil
	})
	return c, err
}
