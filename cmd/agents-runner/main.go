// Command agents-runner is the part of agentsctl that executes on a terminal. The
// controller uploads and starts it; nobody runs it by hand.
package main

import (
	"fmt"
	"os"

	"agentsctl/transport/runner"
)

func main() {
	code, handled := runner.Main(os.Args[1:])
	if !handled {
		fmt.Fprintln(os.Stderr, "agents-runner is started by agentsctl; keep it in the same directory")
		code = 2
	}
	os.Exit(code)
}
