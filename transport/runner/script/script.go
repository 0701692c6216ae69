// Package script says how a step's, a check's or a hook's text is handed to a shell on a
// POSIX system. The text is always an argument or a file, and never part of another script.
package script

import (
	"slices"
	"strings"

	"agentsctl/domain/run"
)

const (
	sh = "/bin/sh"
	// maxInline keeps a script within the system's limit on one argument.
	maxInline = 64 << 10
)

// strictShell passes its arguments to a shell that stops at the first command that fails: the bash that is its $0, if that
// exists where the script runs. Without --norc, a bash started under sshd reads ~/.bashrc.
// Without inherit_errexit, which the bash of macOS lacks, bash goes on after a failure within $(...).
const strictShell = `"$0" --norc -O inherit_errexit -c : 2>/dev/null && exec "$0" --noprofile --norc -O inherit_errexit -eo pipefail "$@"
command -v "$0" >/dev/null 2>&1 && exec "$0" --noprofile --norc -eo pipefail "$@"
(set -o pipefail) 2>/dev/null && exec /bin/sh -eo pipefail "$@"
exec /bin/sh -e "$@"`

// conditionShell is strictShell without pipefail.
const conditionShell = `command -v "$0" >/dev/null 2>&1 && exec "$0" --noprofile --norc -e "$@"
exec /bin/sh -e "$@"`

// pipefailShell passes its arguments to /bin/sh with pipefail set. If /bin/sh lacks that option, as older versions of dash do,
// bash is used instead, with an echo that reads backslashes as dash's does.
const pipefailShell = `(set -o pipefail) 2>/dev/null && exec /bin/sh -o pipefail "$@"
command -v bash >/dev/null 2>&1 && exec bash --norc --posix -O xpg_echo -o pipefail "$@"
exec /bin/sh "$@"`

// shellOnInput passes its input to a program as a file, and gives the program an empty stdin. Some programs, such as node, cannot
// read a script from a pipe, so a pipe is used only if no file can be created. The script makes that pipe itself, since a
// container's user may not be allowed to open the engine's pipe.
const shellOnInput = `file=$(mktemp 2>/dev/null) || { cat | "$@" /dev/fd/3 3<&0 </dev/null; exit; }
cat >"$file" && "$@" "$file" </dev/null
status=$?
rm -f "$file"
exit $status`

// OnHost returns the command line for a script whose text is also in file. bash is the path of the host's bash, which need not exist.
func OnHost(command run.Command, file, bash string) []string {
	if command.Shell != "" || len(command.Input) > maxInline {
		return append(interpreter(command, bash), file)
	}
	return append(interpreter(command, bash), "-c", "--", command.Input)
}

// InContainer returns the command line for a script in a container, which has none of our files. If stdin is true, the caller
// must pass the script's text as the command's input.
func InContainer(command run.Command) (argv []string, stdin bool) {
	switch {
	case command.Shell != "":
		return slices.Concat([]string{sh, "-c", shellOnInput, "sh"}, interpreter(command, "bash")), true
	case len(command.Input) > maxInline:
		// Read the whole script first, or a command in it that reads stdin would consume the rest.
		return append(interpreter(command, "bash"), "-c", `eval "$(cat)"`), true
	}
	return append(interpreter(command, "bash"), "-c", "--", command.Input), false
}

// AgentLine returns the text of an agent's `command`, if that was given as a shell line.
func AgentLine(argv []string) (line string, ok bool) {
	if len(argv) == 3 && argv[0] == sh && argv[1] == "-c" {
		return argv[2], true
	}
	return "", false
}

// ForAgent returns an agent's command line. A pipeline gets pipefail, so that a filter after the agent cannot
// hide the agent's failure.
func ForAgent(argv []string) []string {
	if line, ok := AgentLine(argv); ok && strings.Contains(strings.ReplaceAll(line, "||", ""), "|") {
		return []string{sh, "-c", pipefailShell, "sh", "-c", line}
	}
	return argv
}

func interpreter(command run.Command, bash string) []string {
	switch {
	case command.Shell != "":
		return strings.Fields(command.Shell)
	case command.Strict && command.NoPipefail:
		return []string{sh, "-c", conditionShell, bash}
	case command.Strict:
		return []string{sh, "-c", strictShell, bash}
	}
	return []string{sh}
}
