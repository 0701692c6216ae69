package terminal

import (
	"bytes"
	"cmp"
	"errors"
	"path"
	"strings"

	"golang.org/x/crypto/ssh"

	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/transport/runner"
)

// system is what a terminal reports about itself. Its paths have forward slashes, on Windows too: C:/Users/ann.
type system struct {
	// platform is os-arch.
	platform string
	home     string
	shell    shell
}

// shell is the kind of program that sshd hands a command to.
type shell int

const (
	// posix includes fish, and Git's bash on Windows.
	posix shell = iota
	cmdExe
	powerShell
)

func (s system) isWindows() bool { return strings.HasPrefix(s.platform, "windows-") }

const (
	probeMark = "agentsctl-terminal"
	// probe is the only command needed to describe a Unix terminal. Its output also identifies the Windows shells: cmd.exe echoes
	// the whole line, and PowerShell ends its lines with CR LF.
	probe = "echo " + probeMark + "; uname -s; uname -m; printenv HOME"
)

func (m remote) describe() (system, error) { return describe(m.output) }

// output returns what a command printed, however it ended.
func (m remote) output(line string) ([]byte, error) {
	session, err := m.session()
	if err != nil {
		return nil, err
	}
	defer session.Close()
	output, err := session.Output(line)
	if _, ran := errors.AsType[*ssh.ExitError](err); ran {
		err = nil
	}
	return output, err
}

func describe(ask func(line string) ([]byte, error)) (system, error) {
	output, err := ask(probe)
	if err != nil {
		return system{}, err
	}
	_, answer, unix := strings.Cut(string(output), probeMark+"\n") // Start-up files print before it.
	switch {
	case !unix && bytes.Contains(output, []byte(probeMark+"\r\n")):
		return describeWindows(ask, powerShell)
	case !unix && bytes.Contains(output, []byte(strings.TrimPrefix(probe, "echo ")+"\r\n")):
		return describeWindows(ask, cmdExe)
	}
	lines := strings.Split(answer, "\n")
	if strings.Contains(lines[0], "_NT-") { // MINGW64_NT-10.0, MSYS_NT-10.0 and the like.
		return describeWindows(ask, posix)
	}
	if len(lines) < 3 {
		return system{}, fault.New(fault.Refused, "its login shell could not run `uname`, and said %.200q; "+
			"a terminal needs Linux or macOS and an ordinary shell, or Windows with cmd.exe, PowerShell or Git's bash", output)
	}
	arch := cmp.Or(map[string]string{"x86_64": "amd64", "aarch64": "arm64"}[lines[1]], lines[1])
	return system{platform: strings.ToLower(lines[0]) + "-" + arch, home: lines[2]}, nil
}

// place returns the absolute path of a root.
func (s system) place(root string) (string, error) {
	written := root
	if s.isWindows() {
		root = strings.ReplaceAll(root, `\`, "/")
		if config.OnDrive(strings.TrimPrefix(root, "/")) {
			root = strings.TrimPrefix(root, "/") // As sftp shows it.
			return root[:2] + path.Clean(root[2:]), nil
		}
	}
	switch {
	case s.isWindows() && (path.IsAbs(root) || strings.Contains(root, ":")):
		return "", fault.New(fault.Refused, "the root %s is on no drive of this Windows terminal; set its `root` to a path such as C:/agents or ~/.agentsctl", written)
	case config.OnDrive(root):
		return "", fault.New(fault.Refused, "the root %s is a path for Windows, but the terminal is %s; change its `root`", written, s.platform)
	case path.IsAbs(root):
		return root, nil
	}
	return path.Join(s.home, strings.TrimPrefix(root+"/", "~/")), nil
}

// forSFTP returns an absolute path as SFTP takes it: on Windows, /C:/Users.
func (s system) forSFTP(path string) string {
	if s.isWindows() {
		return "/" + path
	}
	return path
}

// starting returns the command line that starts program as a runner. In every shell the program gets the session's own pipes,
// since PowerShell re-encodes only what passes through a pipeline.
func (s shell) starting(program string) (string, error) {
	switch s {
	case cmdExe:
		if strings.ContainsAny(program, `%"`) {
			return "", fault.New(fault.Refused, "cmd.exe cannot be given the path %s, which holds %% or a quote; change the terminal's `root`", program)
		}
		// sshd puts a further pair of quotes round the line, which is the pair that cmd.exe strips.
		return `"` + strings.ReplaceAll(program, "/", `\`) + `" ` + runner.ServeArg, nil
	case powerShell:
		// PowerShell treats curly quotes as straight quotes. Double quotes would not survive its command line.
		return "& '" + strings.NewReplacer("'", "''", "‘", "‘‘", "’", "’’", "‚", "‚‚", "‛", "‛‛").Replace(program) + "' " + runner.ServeArg, nil
	default:
		return "exec " + quote(program) + " " + runner.ServeArg, nil
	}
}
