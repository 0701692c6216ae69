// Enginefake stands in for a container engine and the devcontainer CLI, as far as agentsctl uses them.
// A container is a record in a directory, and its commands run on this machine, isolated from nothing.
//
//	enginefake DIRECTORY up|run-user-commands|read-configuration|ps|inspect|exec|stop|rm|run|images|volume|network ...
//
// It refuses any command or flag that it does not know, so that a new one cannot pass untested.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
)

// engineFailed is the exit code for what is not the fault of a container's command.
const engineFailed = 125

// exit is a failure with a code of its own. With no message, it has been reported already.
type exit struct {
	code    int
	message string
}

func (e exit) Error() string { return e.message }

func main() {
	err := dispatch(os.Args[1:])
	if err == nil {
		return
	}
	if err.Error() != "" {
		fmt.Fprintln(os.Stderr, "Error:", err)
	}
	failure := exit{code: engineFailed}
	errors.As(err, &failure)
	os.Exit(failure.code)
}

func dispatch(args []string) error {
	if len(args) < 2 {
		return errors.New("a directory and a command are needed")
	}
	s := store(args[0])
	command, known := map[string]func(*flag.FlagSet, []string) error{
		"up": s.up, "run": s.run, "ps": s.ps, "inspect": s.inspect, "exec": s.exec, "stop": s.stop, "rm": s.rm,
		"run-user-commands": s.runUserCommands, "read-configuration": readConfiguration,
		"images": listImages, "volume": listNothing, "network": listNothing,
	}[args[1]]
	if !known {
		return fmt.Errorf("the fake has no command %q", args[1])
	}
	flags := flag.NewFlagSet(args[1], flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	return command(flags, args[2:])
}

// values is a flag that may be repeated.
type values []string

func (v *values) String() string         { return fmt.Sprint(*v) }
func (v *values) Set(value string) error { *v = append(*v, value); return nil }

// alias gives flags their short names, from pairs of long and short.
func alias(flags *flag.FlagSet, names ...string) {
	for i := 0; i < len(names); i += 2 {
		flags.Var(flags.Lookup(names[i]).Value, names[i+1], "")
	}
}
