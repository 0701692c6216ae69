package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const folderLabel = "devcontainer.local_folder"

// outcome is the line that `up` prints.
type outcome struct {
	Outcome       string  `json:"outcome"`
	Message       string  `json:"message,omitempty"`
	Description   string  `json:"description,omitempty"`
	ContainerID   string  `json:"containerId,omitempty"`
	User          string  `json:"remoteUser,omitempty"`
	Folder        string  `json:"remoteWorkspaceFolder,omitempty"`
	Configuration *config `json:"mergedConfiguration,omitempty"`
}

func (s store) up(flags *flag.FlagSet, args []string) error {
	folder, engine := flags.String("workspace-folder", "", ""), flags.String("docker-path", "docker", "")
	recreate, merged := flags.Bool("remove-existing-container", false, ""), flags.Bool("include-merged-configuration", false, "")
	flags.Bool("mount-workspace-git-root", true, "")
	var labels values
	flags.Var(&labels, "id-label", "")
	if err := flags.Parse(args); err != nil {
		return exit{1, err.Error()}
	}
	if len(labels) == 0 {
		labels = values{folderLabel + "=" + filepath.Clean(*folder)}
	}
	result, err := s.bringUp(*engine, filepath.Clean(*folder), labels, *recreate)
	if !*merged {
		result.Configuration = nil
	}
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
	c, hooks, err := s.startFor(labels, conf, recreate)
	if err != nil {
		return outcome{}, err
	}
	remoteEnv := conf.resolveRemoteEnv(c.Config.Env)
	for _, h := range hooks {
		if h.command == nil {
			continue
		}
		if s.runIn(c.ID, &exec.Cmd{Args: h.command, Dir: folder, Env: remoteEnv, Stdout: os.Stderr, Stderr: os.Stderr}) != nil {
			failed := outcome{ContainerID: c.ID, Description: h.name + " from devcontainer.json failed."}
			return failed, exit{1, "Command failed: " + strings.Join(h.command, " ")}
		}
	}
	return outcome{
		Outcome: "success", ContainerID: c.ID, User: cmp.Or(conf.RemoteUser, "root"),
		Folder: cmp.Or(conf.WorkspaceFolder, folder), Configuration: &conf,
	}, nil
}

type hook struct {
	name    string
	command command
}

// startFor returns the running container that has the labels, and the hooks that are due. As with the
// real CLI, a postCreateCommand that failed is not tried again in the same container.
func (s store) startFor(labels []string, conf config, recreate bool) (c *container, hooks []hook, err error) {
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
			hooks = []hook{{"postCreateCommand", conf.PostCreate}, {"postStartCommand", conf.PostStart}}
		} else if !c.State.Running {
			c.start()
			hooks = []hook{{"postStartCommand", conf.PostStart}}
		}
		return nil
	})
	return c, hooks, err
}
