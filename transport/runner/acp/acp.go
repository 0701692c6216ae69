// Package acp is the runner's client of the Agent Client Protocol. It takes an agent through one turn, and prints what happens as
// events for the agent's driver. To the shim it is a command like any other, so the conversation outlives the link and the controller.
//
// It offers the agent no files and no TTY, so the agent uses its own tools. It allows whatever the agent asks: what holds a run to its
// permissions is the confinement around both.
package acp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/agent"
)

// Arg is the first argument of a program that is to call Main with the rest.
const Arg = "runner-acp"

// serverVariables carries the variables of the MCP servers to the client. They may be secrets, which no command line may show.
const serverVariables = "AGENTS_MCP_VARIABLES"

// The client's exit codes, besides those of an agent that dies.
const (
	exitFailed   = 1
	exitNotFound = 127
)

// Command returns the command line on which self, as the client, runs an agent's argv. It also returns what to add to the
// client's environment. serverEnv holds NAME=value pairs for the MCP servers.
func Command(self string, session agent.Session, argv, serverEnv []string) (clientArgv, env []string) {
	settings, _ := json.Marshal(session) // Both hold only text.
	variables, _ := json.Marshal(serverEnv)
	if len(session.MCP) > 0 {
		env = []string{serverVariables + "=" + string(variables)}
	}
	return slices.Concat([]string{self, Arg, string(settings)}, argv), env
}

// Main holds one turn, with the prompt from stdin, and returns the exit code. TERM cancels the turn.
func Main(args []string) int {
	stopped, release := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer release()
	t, err := readTurn(args)
	if err != nil {
		fmt.Fprintln(os.Stderr, Arg+":", err)
		return exitFailed
	}
	cli, err := start(args[1:])
	if err != nil {
		fmt.Fprintf(os.Stderr, "cannot run %s: %v; install it on the terminal, or give its whole path or the terminal's `env.PATH`\n", args[1], err)
		return exitNotFound
	}
	t.connect(cli, os.Stdout, os.Stderr)
	ended := t.holdUntil(stopped)
	code := cli.end()
	switch {
	case ended:
		return 0
	case code > 0:
		return code
	}
	return exitFailed
}

func readTurn(args []string) (*turn, error) {
	t := &turn{}
	if len(args) < 2 || json.Unmarshal([]byte(args[0]), &t.Session) != nil || agent.For(t.Kind).Dialect == nil {
		return nil, errors.New("only agentsctl starts this")
	}
	t.dialect = *agent.For(t.Kind).Dialect
	var pairs []string
	_ = json.Unmarshal([]byte(os.Getenv(serverVariables)), &pairs) // It is not set if there are no servers.
	t.serverEnv = map[string]string{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		t.serverEnv[name] = value
	}
	prompt, err := io.ReadAll(os.Stdin)
	t.prompt = string(prompt)
	return t, errors.Join(err, os.Unsetenv(serverVariables))
}
