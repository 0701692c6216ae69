package config

import (
	"maps"
	"regexp"
	"slices"

	"agentsctl/domain/document"
	"agentsctl/domain/fault"
)

// Secret says where the controller finds a secret's value. It has either File or Env.
type Secret struct {
	File string `json:"file,omitempty"`
	Env  string `json:"env,omitempty"`
}

// readSecrets never quotes a text back, since it may be a secret's value.
func readSecrets(v document.Value, dir string) map[string]Secret {
	if v.IsScalar() || v.IsList() {
		v.Failf("here `secrets` says where each secret is kept; write, say, `secrets: {NPM_TOKEN: {file: /etc/agentsctl/npm}}`")
		return nil
	}
	secrets := map[string]Secret{}
	for _, entry := range v.Entries() {
		secrets[readVariableName(entry.Key)] = readSecret(entry, dir)
	}
	return secrets
}

func readSecret(entry document.Entry, dir string) (s Secret) {
	if entry.Value.IsScalar() {
		entry.Value.Failf("the config is stored, so it holds no secret's value; write `{file: PATH}` or `{env: NAME}`")
		return s
	}
	entry.Value.Read(document.Fields{
		"file": func(v document.Value) { s.File = readTokenPath(v, dir) },
		"env": func(v document.Value) {
			s.Env = v.NonBlankText()
			if !envNamePattern.MatchString(s.Env) || looksLikeToken(s.Env) {
				v.Failf("a secret's `env` is the name of a variable of the controller's, such as NPM_TOKEN, with no `$`")
			}
		},
	})
	if entry.Key.Valid() && (s.File == "") == (s.Env == "") {
		entry.Key.Failf("a secret is kept in one place; give either `file` or `env`")
	}
	return s
}

// tokenPattern has the forms of the tokens that people most often paste where a name or a path belongs.
var tokenPattern = regexp.MustCompile(`^((plane_api_|gh[pousr]_|github_pat_)\w{20,}|[0-9a-f]{40})$`)

func looksLikeToken(text string) bool { return tokenPattern.MatchString(text) }

// readTokenPath reads the path of a file that holds a token, and refuses the token itself.
func readTokenPath(v document.Value, dir string) string {
	path := readPath(v, dir)
	if looksLikeToken(v.Text()) {
		v.Failf("this looks like a token; put it in a file, and give that file's path")
	}
	return path
}

// secretFiles is the secrets' part of KeyFiles.
func (c Config) secretFiles() (files []string) {
	for _, s := range c.Secrets {
		if s.File != "" {
			files = append(files, s.File)
		} else {
			files = append(files, "$"+s.Env)
		}
	}
	return files
}

// SecretVariables names the variables on the controller's machine that hold the config's secrets, declared or only named.
func (c Config) SecretVariables() (names []string) {
	for name, s := range c.Secrets {
		names = append(names, name)
		if s.Env != "" {
			names = append(names, s.Env)
		}
	}
	for _, a := range c.Agents {
		names = append(names, a.Secrets...)
	}
	for _, p := range c.Projects {
		names = append(names, p.Secrets...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// SecretsOfProject names the secrets that any run of a project's issues can be given.
func (c Config) SecretsOfProject(name string) []string {
	project := c.Projects[name]
	names := slices.Clone(project.Secrets)
	for _, route := range project.Routes {
		names = append(names, c.Agents[route.Agent].Secrets...)
	}
	return names
}

// CheckDeclared returns an error if the config does not declare all of the named secrets. A cluster needs that, because it is not
// sent the environment of any command.
func (c Config) CheckDeclared(names []string) error {
	for _, name := range names {
		if _, declared := c.Secrets[name]; declared {
			continue
		}
		if looksLikeToken(name) {
			return fault.New(fault.Invalid, "`secrets` has what looks like a token; give its name, and declare that under the config's `secrets`")
		}
		return fault.New(fault.Invalid, "the secret %s is not declared, and a cluster does not take one from a command's environment; "+
			"add `%[1]s: {file: PATH}` under the config's `secrets`", name)
	}
	return nil
}

// CheckAllDeclared is CheckDeclared for the secrets of the config's own agents and projects.
func (c Config) CheckAllDeclared() error {
	for _, name := range slices.Sorted(maps.Keys(c.Agents)) {
		if err := c.CheckDeclared(c.Agents[name].Secrets); err != nil {
			return fault.New(fault.Invalid, "agent %s: %v", name, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Projects)) {
		if err := c.CheckDeclared(c.Projects[name].Secrets); err != nil {
			return fault.New(fault.Invalid, "project %s: %v", name, err)
		}
	}
	return nil
}
