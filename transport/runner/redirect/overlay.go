package redirect

import (
	"context"
	"crypto/sha256"
	_ "embed" // For overlayScript.
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/process"
)

// A command can replace PYTHONPATH, or have Python ignore it. So if the Python on PATH has an editable install of the source, a run
// gets an overlay in its place: a virtual environment that has that Python's packages and programs, and loads the startup module
// by itself. Each sandbox has its own, so what a run installs reaches neither the person's environment nor another sandbox.

// overlayScript makes an overlay of the Python that runs it.
//
//go:embed overlay.py
var overlayScript string

const (
	// readyFile is written once an overlay is whole.
	readyFile = "ready"
	// pythonTimeout bounds each call of a Python.
	pythonTimeout = 20 * time.Second
)

// AllOverlays returns the directory that holds the overlays of every sandbox.
func AllOverlays(root string) string { return filepath.Join(startupDir(root), "overlays") }

// OverlaysOf returns the directory of a sandbox's overlays, which is to be removed with the sandbox.
func OverlaysOf(root, sandbox string) string {
	return filepath.Join(AllOverlays(root), filepath.Base(sandbox))
}

// Overlays lists the overlays that a sandbox has. A confined run may write in these, but not in the directory that holds them:
// the runner empties an overlay before it makes it, and would follow a link that the run had put in its place.
func Overlays(root, sandbox string) (overlays []string) {
	dir := OverlaysOf(root, sandbox)
	entries, _ := os.ReadDir(dir) // Most sandboxes have none.
	for _, entry := range entries {
		if entry.IsDir() {
			overlays = append(overlays, filepath.Join(dir, entry.Name()))
		}
	}
	return overlays
}

// withOverlay returns env, which has been redirected, with an overlay on PATH if its Python needs one.
func (r Run) withOverlay(env []string, m mapping) ([]string, error) {
	path := filepath.SplitList(process.Variable(env, "PATH"))
	found := slices.IndexFunc(path, func(dir string) bool { return isProgram(filepath.Join(dir, "python3")) })
	if found < 0 || r.controls(path[found]) {
		return env, nil
	}
	python, outside := filepath.Join(path[found], "python3"), r.withoutSandbox(env)
	if isShim(python) {
		python = m.behindShim(python, outside)
	}
	if python == "" || r.controls(python) || !m.installedIn(packageDirs(python, env)) {
		return env, nil
	}
	// A program that the run puts in its sandbox must still come first.
	at := found
	for at > 0 && !r.controls(path[at-1]) {
		at--
	}
	name := sha256.Sum256([]byte(python))
	overlay := filepath.Join(OverlaysOf(r.Root, r.Sandbox), fmt.Sprintf("%x", name[:6]))
	programs := slices.Concat(path[at:found], []string{filepath.Dir(python)}, path[found:])
	outside = set(outside, "PATH", strings.Join(slices.DeleteFunc(programs, r.controls), listSeparator))
	if err := makeOverlay(overlay, python, startupDir(r.Root), outside); err != nil {
		return nil, fmt.Errorf("cannot have %s import from the sandbox: %w; fix that, or take it off PATH", python, err)
	}
	if active := process.Variable(env, "VIRTUAL_ENV"); active != "" && filepath.Clean(active) == prefixOf(python) {
		env = set(env, "VIRTUAL_ENV", overlay)
	}
	return set(env, "PATH", strings.Join(slices.Insert(path, at, filepath.Join(overlay, "bin")), listSeparator)), nil
}

// controls reports whether a path on PATH leads to the run's own files, which the runner must not execute.
func (r Run) controls(path string) bool {
	_, inSandbox := within(namesOf(r.Sandbox), namesOf(path))
	return inSandbox || !filepath.IsAbs(path)
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// withoutSandbox returns env for a call of Python by the runner. It keeps the mapping, and no path into the sandbox from which
// a program would load code.
func (r Run) withoutSandbox(env []string) []string {
	outside := slices.Clone(env)
	for _, name := range searchPaths {
		if entries := filepath.SplitList(process.Variable(env, name)); len(entries) > 0 {
			outside = set(outside, name, strings.Join(slices.DeleteFunc(entries, r.controls), listSeparator))
		}
	}
	return outside
}

// makeOverlay does nothing if the overlay is there, since a run may have installed more in it.
func makeOverlay(overlay, python, startup string, env []string) error {
	ready := filepath.Join(overlay, readyFile)
	if err := disk.MakeDir(filepath.Dir(overlay)); err != nil {
		return err
	}
	lock, err := disk.Lock(overlay + ".lock")
	if err != nil {
		return err
	}
	defer lock.Close()
	if _, err := os.Stat(ready); err == nil {
		return nil
	}
	if _, err := runPython(python, startup, env, overlayScript, overlay, startup); err != nil {
		return err
	}
	if err := disk.SyncAll(overlay); err != nil {
		return err
	}
	return disk.Replace(ready, nil)
}

// runPython runs a script that imports nothing from dir, and writes no bytecode. It returns what the script prints.
func runPython(python, dir string, env []string, script string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), pythonTimeout)
	defer cancel()
	var complaint strings.Builder
	cmd := exec.CommandContext(ctx, python, append([]string{"-I", "-B", "-c", script}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, set(slices.Clone(env), "PWD", dir), &complaint
	cmd.WaitDelay = time.Second
	printed, err := cmd.Output()
	if err != nil {
		said := strings.TrimSpace(complaint.String())
		return "", fmt.Errorf("%w: %s", err, said[strings.LastIndexByte(said, '\n')+1:])
	}
	return strings.TrimSpace(string(printed)), nil
}
