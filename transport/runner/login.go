package runner

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"agentsctl/transport/runner/process"
)

const (
	// loginPatience is the time limit of each attempt. Start-up files that load nvm or conda take a few seconds.
	loginPatience = 10 * time.Second
	selfVariable  = "AGENTSCTL_RUNNER"
	markVariable  = "AGENTSCTL_MARK"
)

// login is the environment that a person would have after logging in.
type login struct {
	environ []string
	// failure is why the login shell's environment could not be read. environ is then only the SSH session's.
	failure error
}

// logIn starts reading the login environment in the background. Work that does not need it, such as adopting
// runs, goes on meanwhile.
func (s *Service) logIn() {
	read := sync.OnceValue(func() login {
		if !s.root.Login {
			return login{environ: os.Environ()}
		}
		environ, err := readLogin(s.ctx, s.self)
		return login{overSession(environ), err}
	})
	s.login.Store(&read)
	go read()
}

func (s *Service) loggedIn() login { return (*s.login.Load())() }

// readLogin tries an interactive login shell first, since installers such as nvm's write to files that only interactive shells
// read. If the start-up files replace that shell, as with tmux, it falls back to a non-interactive login shell.
func readLogin(ctx context.Context, self string) (environ []string, err error) {
	shell := os.Getenv("SHELL")
	if shell == "" || runtime.GOOS == "windows" { // On Windows, sshd has already given the session the user's variables.
		return nil, nil
	}
	for _, flags := range [][]string{{"-l", "-i"}, {"-l"}} {
		if environ, err = askShell(ctx, self, shell, flags); err == nil {
			return environ, nil
		}
	}
	return nil, fmt.Errorf("`%s -l` did not give its environment: %w", shell, err)
}

func askShell(ctx context.Context, self, shell string, flags []string) (environ []string, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, loginPatience, fmt.Errorf("its start-up files took more than %s", loginPatience))
	defer cancel()
	mark := rand.Text()
	cmd := exec.CommandContext(ctx, shell, append(flags, "-c", `exec "$`+selfVariable+`" `+environArg)...)
	cmd.Env = append(os.Environ(), selfVariable+"="+self, markVariable+"="+mark)
	process.OwnGroup(cmd)
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	// A daemon that a start-up file has left may hold the pipe open for ever.
	defer context.AfterFunc(ctx, func() { _ = out.Close() })()
	printed := bufio.NewReader(out)
	for line := []byte(nil); string(line) != mark+"\n" && (err == nil || errors.Is(err, bufio.ErrBufferFull)); {
		line, err = printed.ReadSlice('\n')
	}
	if err == nil {
		err = gob.NewDecoder(printed).Decode(&environ)
	}
	if ended := cmd.Wait(); err != nil {
		return nil, errors.Join(context.Cause(ctx), ended, errors.New("it never came to run our command"))
	}
	return environ, nil
}

// printEnviron answers askShell.
func printEnviron(out io.Writer) error {
	if _, err := fmt.Fprintf(out, "\n%s\n", os.Getenv(markVariable)); err != nil {
		return err
	}
	return gob.NewEncoder(out).Encode(os.Environ())
}

// shellOnlyVariables describe only the shell that was asked, so they are not passed on.
var shellOnlyVariables = []string{selfVariable, markVariable, "PWD", "OLDPWD", "SHLVL", "_", "PS1", "PROMPT_COMMAND"}

// overSession merges the login environment over the session's own, so that nothing that `ssh host command` would have is lost. It
// also keeps the session's PATH entries, since profiles often replace the whole PATH.
func overSession(environ []string) []string {
	merged := os.Environ()
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		if dirs := filepath.SplitList(value); name == "PATH" {
			lost := slices.DeleteFunc(filepath.SplitList(os.Getenv(name)), func(dir string) bool { return slices.Contains(dirs, dir) })
			pair = name + "=" + strings.Join(append(dirs, lost...), string(filepath.ListSeparator))
		}
		if !slices.Contains(shellOnlyVariables, name) {
			merged = append(merged, pair)
		}
	}
	return merged
}
