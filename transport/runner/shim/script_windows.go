package shim

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentsctl/transport/runner/process"
	"agentsctl/transport/runner/rundir"
)

// shellVariable names the shell of a terminal's scripts.
const shellVariable = "AGENTS_SHELL"

// powerShellEnding makes the last command's failure the script's, as it is in the other shells.
const powerShellEnding = "\nif (-not $?) { if ($LASTEXITCODE) { exit $LASTEXITCODE }; exit 1 }\n"

// forWindows returns the order's command line. What it has for /bin/sh goes into a file for
// the terminal's shell, since no way of quoting a user's text is sound for them all.
func (s *shim) forWindows() ([]string, error) {
	text, isScript := s.script()
	if !isScript {
		return s.Argv, nil
	}
	shell := process.Variable(s.Env, shellVariable)
	if shell == "" || shell == "sh" {
		shell = cmp.Or(findSh(s.Env), shell, "cmd")
	}
	var argv []string
	var file string
	switch strings.TrimSuffix(strings.ToLower(filepath.Base(shell)), ".exe") {
	case "cmd":
		file = s.Dir.Path("script.cmd")
		// cmd.exe loses its place in a file whose lines end otherwise.
		argv, text = []string{file}, strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n").Replace(text+"\n")
	case "powershell", "pwsh":
		file = s.Dir.Path("script.ps1")
		// Without the mark, Windows PowerShell does not read UTF-8.
		argv, text = []string{shell, "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass", "-File", file}, "\ufeff"+text+"\n"+powerShellEnding
	default:
		file = s.Dir.Path("script.sh")
		argv = []string{shell, filepath.ToSlash(file)}
	}
	if _, err := process.Find(s.Env, s.WorkDir, shell); err != nil && argv[0] == shell {
		return nil, fmt.Errorf("cannot run the shell %s: %w; install it (sh comes with Git for Windows), or change the terminal's `env.%s`", shell, err, shellVariable)
	}
	return argv, os.WriteFile(file, []byte(text), 0o600)
}

// script returns the text of a step, a hook or an agent's `command` line.
func (s *shim) script() (text string, isScript bool) {
	last := s.Argv[len(s.Argv)-1]
	switch flags := s.Argv[:len(s.Argv)-1]; {
	case slices.Equal(flags, []string{"/bin/sh", "-c"}), slices.Equal(flags, []string{"/bin/sh", "-c", "--"}):
		return last, true
	case slices.Equal(flags, []string{"/bin/sh"}) && last == s.Dir.Path(rundir.PromptFile):
		return s.Input, true
	}
	return "", false
}

// findSh returns "" if there is none. It prefers Git's bin\sh.exe, which puts the usual tools
// on the PATH, and which Git's installer leaves off it.
func findSh(env []string) string {
	var places []string
	if git, err := process.Find(env, "", "git.exe"); err == nil {
		places = []string{filepath.Join(git, `..\..\bin\sh.exe`), filepath.Join(git, `..\..\..\bin\sh.exe`)}
	}
	for _, place := range append(places, "sh.exe") {
		if sh, err := process.Find(env, "", place); err == nil {
			return sh
		}
	}
	return ""
}
