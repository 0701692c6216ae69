package system

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"agentsctl/domain/config"
	"agentsctl/domain/container"
	"agentsctl/transport/runner"
)

// Environments remembers the variables of the command line that started a plan or a container, so that its runs on the local terminal
// get them too. The variables may hold secrets, so they are never stored.
type Environments struct {
	dataDir string

	mu sync.Mutex
	// byKey is keyed by an owner's id, by KeyOfResource or by keyOfReceiver.
	byKey map[string][]string
}

func newEnvironments(handedOver map[string][]string, dataDir string) *Environments {
	e := &Environments{dataDir: dataDir, byKey: map[string][]string{}}
	maps.Copy(e.byKey, handedOver)
	return e
}

// KeyOfResource is the key of the environment in which a resource's container is started. No owner's id starts with a slash.
func KeyOfResource(name string) string { return "/" + name }

// Set keeps an environment under a key. An empty environment deletes the key.
func (e *Environments) Set(key string, env []string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(env) == 0 {
		delete(e.byKey, key)
	} else {
		e.byKey[key] = env
	}
}

// Inherit copies an owner's environment to key, without the named secrets. If several of the owners have an environment, the last
// one wins.
func (e *Environments) Inherit(key string, owners, secrets []string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, owner := range owners {
		if env := e.byKey[owner]; env != nil {
			e.byKey[key] = without(env, secrets)
		}
	}
}

func without(env, names []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains(names, name)
	})
}

// All returns every environment, for the next term or controller to take over.
func (e *Environments) All() map[string][]string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return maps.Clone(e.byKey)
}

// For returns the environment in which the commands of a key start on a terminal.
func (e *Environments) For(key, terminal string, current config.Config) runner.Environment {
	env := runner.Environment{Extra: current.Terminals[terminal].Env}
	withoutKnownHosts := func(string) bool { return true } // Those files hold no secret.
	env.Hidden = append(current.KeyFiles(withoutKnownHosts), e.dataDir)
	env.Private = current.CredentialFiles()
	if terminal != config.Local {
		return env
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	env.Base = e.byKey[key]
	env.Without = current.TokenVariables()
	if e.dataDir != "" {
		env.Private = append(env.Private, e.dataDir)
	}
	return env
}

// Tools names a terminal's container tools, with the environment of a key. They get no secret, because a container's configuration
// could pass it on to every run there.
func (e *Environments) Tools(key, terminal string, current config.Config) runner.Tools {
	settings := current.Terminals[terminal]
	env := e.For(key, terminal, current)
	if terminal == config.Local {
		env.Without = append(env.Without, current.SecretVariables()...)
	}
	return runner.Tools{Engine: settings.ContainerEngine, CLI: settings.Devcontainer, Env: env}
}

// Container names a resource's container to a runner.
func (e *Environments) Container(r container.Resource, current config.Config) runner.Container {
	return runner.Container{
		Tools: e.Tools(KeyOfResource(r.Name), r.Terminal, current), Resource: r.Name, Location: r.Location,
		Existing: r.Type == container.Existing, Sandbox: !r.Named(), Intent: r.Intent,
	}
}
