package devcontainer

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed" // For the script.
	"maps"
	"regexp"
	"slices"
	"strings"
)

//go:embed probe.sh
var probeScript string

// probeFlags are a shell's options for each userEnvProbe but "none".
var probeFlags = map[string]string{"loginInteractiveShell": "-lic", "loginShell": "-lc", "interactiveShell": "-ic"}

// probe returns the environment that the user's shell sets up. As in the CLI, a shell that fails or hangs
// does not fail the start.
func (e Engine) probe(ctx context.Context, id, user, kind string) map[string]string {
	flags, wanted := probeFlags[cmp.Or(kind, "loginInteractiveShell")]
	if !wanted {
		return nil
	}
	fence := rand.Text()
	printed, _ := e.run(ctx, answerLimit, slices.Concat(execAs(user), []string{id, shell, "-c", probeScript, scriptName, flags, fence})...)
	parts := strings.Split(printed, fence)
	if len(parts) != 3 {
		return nil
	}
	env := variables(strings.Split(parts[1], "\x00"))
	delete(env, "PWD")
	return env
}

var containerVariable = regexp.MustCompile(`\$\{containerEnv:([^:}]*)(?::([^}]*))?\}`)

// substitute fills in each ${containerEnv:NAME} or ${containerEnv:NAME:default} that the CLI has left.
func substitute(remoteEnv map[string]*string, containerEnv map[string]string) map[string]*string {
	for _, value := range remoteEnv {
		if value == nil {
			continue
		}
		*value = containerVariable.ReplaceAllStringFunc(*value, func(reference string) string {
			parts := containerVariable.FindStringSubmatch(reference)
			if found, ok := containerEnv[parts[1]]; ok {
				return found
			}
			return parts[2]
		})
	}
	return remoteEnv
}

// shellName matches the names that a shell can export.
var shellName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// changes returns how a command's environment differs from the container's own: NAME=value to set a variable,
// and NAME alone to unset it.
func (c Container) changes(command Command) []string {
	byName := map[string]string{}
	lay := func(env map[string]string) {
		for name, value := range env {
			byName[name] = name + "=" + value
		}
	}
	lay(c.ShellEnv)
	terminal := maps.Clone(command.TerminalEnv)
	delete(terminal, "PATH") // These two describe the host.
	delete(terminal, "HOME")
	lay(terminal)
	for name, value := range c.RemoteEnv {
		byName[name] = name
		if value != nil {
			byName[name] += "=" + *value
		}
	}
	lay(variables(command.Env))
	maps.DeleteFunc(byName, func(name, _ string) bool { return !shellName.MatchString(name) || name == markVariable })
	return slices.Sorted(maps.Values(byName))
}
