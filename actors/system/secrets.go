package system

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/issue"
	"agentsctl/domain/secret"
	"agentsctl/transport/runner"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/process"
)

// Secrets looks up secrets for one owner, or for one command. It reads each value when that is needed, and stores none. Its methods
// read files, so an actor calls them outside its mailbox.
type Secrets struct {
	system *System
	config config.Config
	// named has the secrets that any of the owner's runs can be given.
	named []string
	// forge is a plan's own, whose token no run gets.
	forge config.Tracker
	// command is the environment of the command that set the work going; nil if that is not known.
	command []string
	// again says what to do once a variable is set, for the command's environment to be read anew.
	again string
}

// SecretsOf returns the Secrets of a plan or an issue.
func (s *System) SecretsOf(tx *cluster.Tx, owner string) Secrets {
	secrets := Secrets{system: s, config: s.Store.Config(tx)}
	if project, _, isIssue := issue.SplitKey(owner); isIssue {
		secrets.named = secrets.config.SecretsOfProject(project)
		secrets.command = os.Environ() // Issues are set going by `agentsctl server`.
		secrets.again = "restart `agentsctl server`"
		return secrets
	}
	settings, _ := store.Settings.Get(tx, owner)
	secrets.named, secrets.forge = settings.NamedSecrets, settings.Forge
	secrets.command = s.Envs.For(owner, config.Local, secrets.config).Base
	secrets.again = "resume the plan from that shell"
	return secrets
}

// SecretsOfCommand returns the Secrets of a command that runs something itself, and whose environment is env.
func (s *System) SecretsOfCommand(current config.Config, env []string) Secrets {
	return Secrets{system: s, config: current, command: env, again: "try again"}
}

// Named lists the owner's variables that nothing may inherit: the secrets that any of its runs can be given, and its forge's token.
func (s Secrets) Named() []string {
	if s.forge.TokenEnv == "" {
		return s.named
	}
	return append(slices.Clone(s.named), s.forge.TokenEnv)
}

// In returns the owner's Secrets for a later command, whose environment is env.
func (s Secrets) In(env []string) Secrets {
	s.command, s.again = env, "try again"
	return s
}

// Without returns an environment that lacks the Named variables.
func (s Secrets) Without(env []string) []string { return without(env, s.Named()) }

// HideTokenFile keeps the token file of the owner's forge out of its workspace, and from its confined runs.
func (s Secrets) HideTokenFile(env runner.Environment) runner.Environment {
	if file := s.forge.TokenFile; file != "" {
		env.Private = append(slices.Clone(env.Private), file)
		env.Hidden = append(slices.Clone(env.Hidden), file)
	}
	return env
}

// Give returns the environment of a run that names some secrets. After an error the run must not start.
func (s Secrets) Give(env runner.Environment, terminal string, names []string) (runner.Environment, error) {
	env.Secrets = map[string]string{}
	for _, name := range names {
		value, err := s.value(name)
		if err != nil {
			return runner.Environment{}, err
		}
		env.Secrets[name] = value
	}
	s.system.given.add(terminal, slices.DeleteFunc(slices.Clone(names), s.isUndeclared))
	return s.Withhold(env, terminal), nil
}

// Withhold returns an environment that inherits no secret, and says which to mask. Another machine is sent only the secrets that
// are meant for it anyway, so that breaking into one terminal does not yield those of all the others.
func (s Secrets) Withhold(env runner.Environment, terminal string) runner.Environment {
	declared := slices.Collect(maps.Keys(s.config.Secrets))
	if terminal == config.Local {
		env.Without = slices.Concat(env.Without, s.config.SecretVariables(), s.Named())
	} else {
		declared = s.system.given.to(terminal)
	}
	env.Masked = s.values(slices.Concat(declared, s.named))
	return s.HideTokenFile(env)
}

// Hider masks every declared secret, and those of the owner's. It is for text that a terminal has sent, since no terminal knows
// all of them.
func (s Secrets) Hider() runner.Hider {
	mask := sync.OnceValue(func() secret.Mask {
		return secret.NewMask(s.values(slices.AppendSeq(slices.Clone(s.named), maps.Keys(s.config.Secrets))))
	})
	return func(text string) string {
		if text == "" {
			return ""
		}
		return mask().Text(text)
	}
}

// UnknownTo returns a mask for the declared secrets that a terminal may not have been told to mask in the owner's logs.
func (s Secrets) UnknownTo(terminal string) secret.Mask {
	if terminal == config.Local {
		return secret.Mask{}
	}
	return s.system.logMask.of(s.values(slices.Collect(maps.Keys(s.config.Secrets))))
}

// lastMask spares building the same mask for each chunk of a log. The values are still read each time, so a new one is masked at once.
type lastMask struct {
	sync.Mutex
	values []string
	mask   secret.Mask
}

func (l *lastMask) of(values []string) secret.Mask {
	l.Lock()
	defer l.Unlock()
	if !slices.Equal(values, l.values) {
		l.values, l.mask = values, secret.NewMask(values)
	}
	return l.mask
}

func (s Secrets) isUndeclared(name string) bool {
	_, declared := s.config.Secrets[name]
	return !declared
}

// values leaves out the secrets that cannot be resolved, which fail only the runs that name them.
func (s Secrets) values(names []string) (values []string) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if value, err := s.value(name); err == nil {
			values = append(values, value)
		}
	}
	return values
}

func (s Secrets) value(name string) (string, error) {
	var value string
	var err error
	switch source := s.config.Secrets[name]; {
	case source.File != "":
		value, err = readSecretFile(source.File)
	case source.Env != "":
		value, err = s.FromController(source.Env)
	case !s.config.HasLocal():
		return "", s.config.CheckDeclared([]string{name})
	default:
		value, err = s.fromCommand(name)
	}
	if err != nil {
		return "", fmt.Errorf("the secret %s has no usable value, so nothing was started: %w", name, err)
	}
	return value, nil
}

// fromCommand never falls back on the controller's own environment, which may be that of somebody's earlier command.
func (s Secrets) fromCommand(name string) (string, error) {
	if len(s.command) == 0 {
		return "", fmt.Errorf("it comes from the environment of the command that started the work, which this controller does not have; "+
			"export %s and %s, or declare it under the config's `secrets`", name, s.again)
	}
	value := process.Variable(s.command, name)
	if err := checkVariable(value); err != nil {
		return "", fmt.Errorf("$%s %w; export it and %s, or declare it under the config's `secrets`", name, err, s.again)
	}
	return value, nil
}

// FromController returns the value of a variable of the controller's. The local controller also looks in the command's environment.
func (s Secrets) FromController(variable string) (string, error) {
	own := os.Getenv(variable)
	value, remedy := own, "set it in the controller's environment, and restart the controller"
	switch {
	case s.system.OnDemand: // Its own environment is that of whichever command happened to start it.
		value, remedy = cmp.Or(process.Variable(s.command, variable), own), "export it and "+s.again
	case s.config.HasLocal(): // A server may have taken the plan over from such a controller.
		value = cmp.Or(own, process.Variable(s.command, variable))
	}
	if err := checkVariable(value); err != nil {
		return "", fmt.Errorf("$%s %w; %s", variable, err, remedy)
	}
	return value, nil
}

func checkVariable(value string) error {
	if value == "" {
		return errors.New("is not set")
	}
	return secret.Check(value)
}

func readSecretFile(path string) (string, error) {
	content, err := readStart(disk.ExpandHome(path))
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	if err != nil {
		return "", fmt.Errorf("cannot read %s: %w; each controller needs the secret there, in a file that it can read", path, err)
	}
	value := secret.FromFile(string(content))
	if err := secret.Check(value); err != nil {
		return "", fmt.Errorf("%s %w; correct that file on the controller", path, err)
	}
	return value, nil
}

// readStart reads enough of a file to tell whether it is too large for a secret.
func readStart(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // Opening a pipe might never end.
		return nil, errors.New("it is not a regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, 2*secret.MaxBytes))
}

// givenSecrets names the declared secrets that each terminal has been sent in this term. A run may have left one in a place that
// other owners share.
type givenSecrets struct {
	mu         sync.Mutex
	byTerminal map[string][]string
}

func (g *givenSecrets) to(terminal string) []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.byTerminal[terminal]
}

func (g *givenSecrets) add(terminal string, names []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.byTerminal == nil {
		g.byTerminal = map[string][]string{}
	}
	all := slices.Concat(g.byTerminal[terminal], names)
	slices.Sort(all)
	g.byTerminal[terminal] = slices.Compact(all)
}
