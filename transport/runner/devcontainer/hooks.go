package devcontainer

import (
	"context"
	"maps"
	"slices"

	json "github.com/go-json-experiment/json/v1"
)

// hooks are the commands that run in a container, from its image, its Features and its devcontainer.json.
type hooks struct {
	OnCreateCommands, UpdateContentCommands, PostCreateCommands, PostStartCommands, PostAttachCommands []json.RawMessage
}

func (h hooks) hasHooks() bool {
	return len(slices.Concat(h.OnCreateCommands, h.UpdateContentCommands, h.PostCreateCommands, h.PostStartCommands, h.PostAttachCommands)) > 0
}

// initialize runs the initializeCommand instead of the CLI, since that command often creates files that we
// must read before the start.
func (c CLI) initialize(ctx context.Context, up Up, config configFile, env []string) error {
	const key = "initializeCommand"
	if _, set := config.fields[key]; !set {
		return nil
	}
	commands := field[map[string]json.RawMessage](config, key)
	if commands == nil {
		commands = map[string]json.RawMessage{"": config.fields[key]}
	}
	delete(config.fields, key)
	for _, name := range slices.Sorted(maps.Keys(commands)) {
		argv := config.texts(commands[name])
		if decode[*string](commands[name]) != nil {
			argv = []string{shell, "-c", argv[0]}
		}
		if len(argv) == 0 {
			continue
		}
		// The shell finds the program on the terminal's PATH, which is not this process's.
		if err := c.runLogged(ctx, up, nil, env, shell, slices.Concat([]string{"-c", `exec "$@"`, scriptName}, argv)...); err != nil {
			return c.explain(ctx, up, outcome{Description: "The initializeCommand in the devcontainer.json failed."})
		}
	}
	if up.Initialized == nil {
		return nil
	}
	return up.Initialized()
}
