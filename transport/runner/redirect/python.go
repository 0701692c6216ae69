package redirect

import (
	"bytes"
	_ "embed" // For startupModule.
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/process"
)

// startupModule is imported by every Python that has it on its path, however that Python was reached.
//
//go:embed sitecustomize.py
var startupModule []byte

func startupDir(root string) string { return filepath.Join(root, "python") }

// installStartup returns the directory under root that holds startupModule. It checks the file at each launch, because Python
// would silently ignore a missing module.
func installStartup(root string) (dir string, err error) {
	dir = startupDir(root)
	file := filepath.Join(dir, "sitecustomize.py")
	if stored, err := disk.ReadFile(file); err == nil && bytes.Equal(stored, startupModule) {
		return dir, nil
	}
	if err := writeStartup(file); err != nil {
		return "", fmt.Errorf("cannot write the module that has Python import from the sandbox: %w; see that %s can be written", err, dir)
	}
	return dir, nil
}

// writeStartup takes a lock, since launches at the same time would share a temporary file.
func writeStartup(file string) error {
	if err := disk.MakeDir(filepath.Dir(file)); err != nil {
		return err
	}
	lock, err := disk.Lock(file + ".lock")
	if err != nil {
		return err
	}
	defer lock.Close()
	return disk.Replace(file, startupModule)
}

// withStartup puts the module's directory first on PYTHONPATH, and tells the module of the mapping.
func withStartup(env []string, dir string, m mapping) []string {
	path := dir
	if given := process.Variable(env, "PYTHONPATH"); given != "" { // An empty entry would stand for the working directory.
		path += listSeparator + given
	}
	env = set(env, "PYTHONPATH", path)
	env = set(env, "AGENTSCTL_REDIRECT_FROM", strings.Join(m.source, "\n"))
	env = set(env, "AGENTSCTL_REDIRECT_KEPT", strings.Join(m.kept, "\n"))
	return set(env, "AGENTSCTL_REDIRECT_TO", m.sandbox)
}

func set(env []string, name, value string) []string {
	env = slices.DeleteFunc(env, func(pair string) bool { return strings.HasPrefix(process.VariableKey(pair), name+"=") })
	return append(env, name+"="+value)
}
