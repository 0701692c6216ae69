// Command demo shows an issue going from Todo to Review. The tracker is a stand-in for Plane on
// loopback and the agent is a script; agentsctl is the real one. Nothing is left behind.
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	htmltomarkdown "github.com/JohannesKaufmann/html-to-markdown/v2"

	"agentsctl/deploy/testbed/planefake"
)

//go:embed agent.sh
var agent string

const config = `agents:
  script: {kind: command, command: [sh, %q]}
projects:
  GW:
    tracker: {kind: plane, url: %q, workspace: acme, token_env: PLANE_KEY}
    poll: 200ms
    routes: {build-bot: {agent: script}}
    owner: you
`

type demo struct {
	program, dir, key string
	item              *planefake.Item
	// shown counts the comments that have been printed.
	shown int
}

func main() {
	var d demo
	flag.StringVar(&d.program, "agentsctl", "", "use the program at `PATH`, and do not build one")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := d.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func (d *demo) run(ctx context.Context) (err error) {
	d.dir, err = os.MkdirTemp("", "agentsctl-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(d.dir)
	if d.program == "" {
		fmt.Println("Building agentsctl.")
		d.program = filepath.Join(d.dir, "agentsctl")
		if output, err := exec.CommandContext(ctx, "go", "build", "-o", d.dir, "agentsctl/cmd/...").CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s; run this from the checkout", err, output)
		}
	}

	plane := planefake.New("acme")
	plane.SetRateLimit(100_000)
	member := func(name string) *planefake.User { return plane.AddUser(name, name+"@example.com", planefake.Member) }
	you, bot, controller := member("you"), member("build-bot"), member("agentsctl")
	d.item, d.key = plane.AddProject("GW", you, bot, controller).Create(you, "Add a greeting", "<p>With a test.</p>"), controller.NewKey()
	tracker := httptest.NewServer(plane)
	defer tracker.Close()

	script := filepath.Join(d.dir, "agent.sh")
	if err := errors.Join(os.WriteFile(script, []byte(agent), 0o600),
		os.WriteFile(filepath.Join(d.dir, "agents.yaml"), fmt.Appendf(nil, config, script, tracker.URL), 0o600)); err != nil {
		return err
	}
	fmt.Println("\n$ agentsctl server &")
	server := d.command(context.WithoutCancel(ctx), "server")
	if err := server.Start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Process.Signal(syscall.SIGTERM), server.Wait()) }()
	return d.play(ctx, you, bot)
}

func (d *demo) play(ctx context.Context, you, bot *planefake.User) error {
	if err := d.show(ctx, "config apply -f agents.yaml", "project setup GW", "issue why GW-1"); err != nil {
		return err
	}
	fmt.Println("\nYou assign GW-1, \"Add a greeting\", to build-bot, and move it to Todo.")
	d.item.Assign(you, bot)
	if err := errors.Join(d.item.Move(you, "Todo"), d.watch(ctx, "Waiting")); err != nil {
		return err
	}
	d.item.Comment(you, "<p>/continue In French.</p>")
	if err := d.watch(ctx, "Review"); err != nil {
		return err
	}
	return d.show(ctx, "issue show GW-1", "checkpoint list GW-1", "checkpoint diff GW-1 c1")
}

func (d *demo) command(ctx context.Context, line string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, d.program, strings.Fields(line)...)
	cmd.Dir = d.dir
	cmd.Env = append(os.Environ(), "AGENTSCTL_HOME="+filepath.Join(d.dir, "state"), "AGENTSCTL_CONTEXT=", "PLANE_KEY="+d.key)
	return cmd
}

func (d *demo) show(ctx context.Context, lines ...string) error {
	for _, line := range lines {
		fmt.Println("\n$ agentsctl", line)
		cmd := d.command(ctx, line)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		if cmd.Run() != nil {
			return fmt.Errorf("`agentsctl %s` failed", line)
		}
	}
	return nil
}

// watch prints the comments as they come, until it is in a state.
func (d *demo) watch(ctx context.Context, state string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		view := d.item.View()
		for _, comment := range view.Comments[d.shown:] {
			text, err := htmltomarkdown.ConvertString(comment.HTML)
			if err != nil {
				return err
			}
			fmt.Printf("\n  Comment by %s:\n    %s\n", comment.Author, strings.NewReplacer("\n\n", "\n    ", `\`, "").Replace(text))
		}
		d.shown = len(view.Comments)
		if view.State == state {
			fmt.Printf("\nGW-1 is in %s, assigned to %s.\n", state, strings.Join(view.Assignees, ", "))
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the issue is still in %s: %w", view.State, ctx.Err())
		case <-time.After(20 * time.Millisecond):
		}
	}
}
