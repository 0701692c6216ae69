package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	json "github.com/go-json-experiment/json/v1"
)

// config is the part of devcontainer.json that the fake acts on. Unlike the real CLI, it takes only strict JSON.
type config struct {
	Image           string             `json:"image"`
	RemoteUser      string             `json:"remoteUser,omitempty"`
	WorkspaceFolder string             `json:"workspaceFolder,omitempty"`
	UserEnvProbe    string             `json:"userEnvProbe,omitempty"`
	ContainerEnv    map[string]string  `json:"containerEnv,omitempty"`
	RemoteEnv       map[string]*string `json:"remoteEnv,omitempty"`
	PostCreate      command            `json:"postCreateCommand,omitempty"`
	PostStart       command            `json:"postStartCommand,omitempty"`
}

// command is written as a script or as a list of arguments.
type command []string

func (c *command) UnmarshalJSON(data []byte) error {
	var script string
	if json.Unmarshal(data, &script) != nil {
		return json.Unmarshal(data, (*[]string)(c))
	}
	*c = command{"/bin/sh", "-c", script}
	return nil
}

func readConfig(folder string) (conf config, err error) {
	path := filepath.Join(folder, ".devcontainer/devcontainer.json")
	content, err := os.ReadFile(path)
	if err != nil {
		content, _ = os.ReadFile(filepath.Join(folder, ".devcontainer.json"))
	}
	refuse := func(why string) error { return exit{1, fmt.Sprintf("Dev container config (%s) %s.", path, why)} }
	switch {
	case len(content) == 0:
		return conf, refuse("not found")
	case !bytes.HasPrefix(bytes.TrimSpace(content), []byte("{")):
		return conf, refuse("must contain a JSON object literal")
	case json.Unmarshal(content, &conf) != nil || conf.Image == "":
		return conf, refuse(`is missing one of "image", "dockerFile" or "dockerComposeFile" properties`)
	}
	for name, value := range conf.ContainerEnv {
		conf.ContainerEnv[name] = substitute(value, "localEnv", os.Environ())
	}
	return conf, nil
}

// resolveRemoteEnv fills in the variables in remoteEnv, and returns it as an environment.
func (c config) resolveRemoteEnv(containerEnv []string) (env []string) {
	for name, value := range c.RemoteEnv {
		if value != nil {
			*value = substitute(substitute(*value, "localEnv", os.Environ()), "containerEnv", containerEnv)
			env = append(env, name+"="+*value)
		}
	}
	return env
}

// substitute replaces each ${scope:NAME} and ${scope:NAME:default}.
func substitute(text, scope string, env []string) string {
	reference := regexp.MustCompile(`\$\{` + scope + `:([^:}]*):?([^}]*)\}`)
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		parts := reference.FindStringSubmatch(match)
		if value, set := lookup(env, parts[1]); set {
			return value
		}
		return parts[2]
	})
}
