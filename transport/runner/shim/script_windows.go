package shim

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentsctl/transport/runner/process"
	"agentsctl/transport/runner/script"
)

// shellVariable names the shell of a terminal's scripts.
const shellVariable = "AGENTS_SHELL"

// powerShellEnding makes the script fail if its last command failed, as in the other shells.
const powerShellEnding = "\nif (-not $?) { if ($LASTEXITCODE) { exit $LASTEXITCODE }; exit 1 }\n"

// The prefixes of a strict script. Each goes on the script's first line, so that errors keep their line numbers.
const (
	pipefail         = "(set -o pipefail) 2>/dev/null && set -o pipefail; "
	strictPowerShell = "$ErrorActionPreference = 'Stop'; $PSNativeCommandUseErrorActionPreference = $true; "
)

// forWindows returns the order's command line. A script is written to a file for its shell, since no way of
// quoting a user's text is safe in every shell.
func (s *shim) forWindows() ([]string, error) {
	line, ofAgent := script.AgentLine(s.Argv)
	script, text := s.Script, s.Input
	if ofAgent {
		script, text = &Script{}, line
	}
	if script == nil {
		return s.Argv, nil
	}
	argv, strict := slices.Clone(script.Shell), false
	if len(argv) == 0 {
		argv, strict = []string{process.Variable(s.Env, shellVariable)}, script.Strict
	}
	if argv[0] == "" || argv[0] == "sh" || argv[0] == "/bin/sh" {
		argv[0] = cmp.Or(findSh(s.Env), argv[0], "cmd")
	}
	shell := argv[0]
	var file string
	switch strings.TrimSuffix(strings.ToLower(filepath.Base(shell)), ".exe") {
	case "cmd":
		file = s.Dir.Path("script.cmd")
		argv, text = []string{file}, batchFile(text, strict)
	case "powershell", "pwsh":
		if strict {
			text = strictPowerShell + text
		}
		file = s.Dir.Path("script.ps1")
		argv = append(argv, "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass", "-File", file)
		text = "\ufeff" + text + "\n" + powerShellEnding // Without the mark, Windows PowerShell does not read UTF-8.
	default:
		if strict {
			text = "set -e; " + text
		}
		if strict && !script.NoPipefail || ofAgent {
			text = pipefail + text
		}
		file = s.Dir.Path("script.sh")
		argv = append(argv, filepath.ToSlash(file))
	}
	if _, err := process.Find(s.Env, s.WorkDir, shell); err != nil && argv[0] == shell {
		return nil, fmt.Errorf("cannot run the shell %s: %w; install it (sh comes with Git for Windows), or change `shell` or the terminal's `env.%s`", shell, err, shellVariable)
	}
	return argv, os.WriteFile(file, []byte(text), 0o600)
}

// batchFile converts a script to CR LF line ends, without which cmd.exe loses its place. cmd.exe cannot be told to stop at a
// failure, so a strict file checks the error level after each command or block of commands.
func batchFile(text string, strict bool) string {
	var file strings.Builder
	depth := 0
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		file.WriteString(line + "\r\n")
		bare := strings.TrimSpace(line)
		if strings.HasPrefix(bare, ")") && depth > 0 {
			depth--
		}
		if strings.HasSuffix(bare, "(") {
			depth++
		}
		if strict && depth == 0 && bare != "" && !strings.HasSuffix(bare, "^") {
			file.WriteString("@if %errorlevel% neq 0 exit /b %errorlevel%\r\n")
		}
	}
	return file.String()
}

// findSh returns the path of sh, or "" if there is none. It prefers Git's bin\sh.exe, which adds the usual tools to the PATH.
// Git's installer does not put that program on the PATH.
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
