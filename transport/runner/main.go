package runner

import (
	"context"
	"fmt"
	"io"
	"net/rpc"
	"os"
	"os/signal"
	"syscall"

	"agentsctl/transport/runner/acp"
	"agentsctl/transport/runner/confine"
	"agentsctl/transport/runner/shim"
)

// These first arguments select the program's role. agentsctl accepts them too, so that it can be used in place of agents-runner.
const (
	ServeArg   = "runner-serve"
	shimArg    = "runner-shim"
	starterArg = "runner-starter"
	environArg = "runner-environ"
)

// Main runs the role that args select, and reports whether they select one.
func Main(args []string) (exitCode int, handled bool) {
	var err error
	switch {
	case len(args) > 0 && args[0] == acp.Arg:
		return acp.Main(args[1:]), true
	case len(args) != 1:
		return 0, false
	case args[0] == ServeArg:
		err = serve(os.Stdin, os.Stdout)
	case args[0] == shimArg:
		err = shim.Main(os.Stdin, os.Stdout)
	case args[0] == shim.AttendArg:
		return shim.AttendMain(), true
	case args[0] == confine.HelperArg:
		err = confine.Main()
	case args[0] == starterArg:
		err = serveStart(os.Stdin, os.Stdout)
	case args[0] == environArg:
		err = printEnviron(os.Stdout)
	default:
		return 0, false
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1, true
	}
	return 0, true
}

// serve serves calls until the controller is gone. It may return with calls unfinished, which is safe because
// every call must survive a crash anyway.
func serve(in io.Reader, out io.Writer) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// Catching SIGPIPE turns a write to a dead link into an error, so git is still ended.
	ctx, end := signal.NotifyContext(context.Background(), syscall.SIGPIPE, syscall.SIGHUP, syscall.SIGTERM)
	defer end()
	service := &Service{ctx: ctx, self: self, shims: shim.NewLauncher(self, shimArg)}
	server := rpc.NewServer()
	if err := server.RegisterName(serviceName, service); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(out, "\n%s\n", Greeting); err != nil {
		return err
	}
	go func() {
		serveCalls(server, in, out, service.known.hide)
		end()
	}()
	<-ctx.Done()
	service.usingGit.Lock() // Waits for git, which would otherwise outlive the runner.
	return nil
}

type stream struct {
	io.Reader
	io.Writer
	io.Closer
}
