//go:build integration && release

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

func TestAShellWorksOverSSHAndInAContainer(t *testing.T) {
	b := newBed(t)
	engine, _ := onPodman(b, "")
	id := b.Plan("run", b.Write("plan.yaml", "terminal: box\nsteps: [{run: 'true'}]")).ID
	worksOnATTY(t, b, id)
	worksInAPipe(t, b, id)

	engine.Devcontainer("source")
	id = b.Plan("run", b.Write("plan.yaml", "terminal: box\nsource: "+b.Path("source")+"\ncontainer: true\nenv: {COLOUR: red}\nsteps: [{run: 'true'}]")).ID
	untilState(b, "sandbox/"+id, "stopped")
	// One shell holds the container, so that it need not start again for each of the others.
	holder := b.StartOnTTY("plan", "shell", id, "--", "sh", "-c", `echo "$(id -un) $COLOUR $PWD"; read line`)
	holder.UntilPrinted("dev red /workspaces/" + id)
	worksOnATTY(t, b, id)
	worksInAPipe(t, b, id)
	holder.Type("\n")
	holder.Succeed()
	untilState(b, "sandbox/"+id, "stopped")
}

func TestARealAgentsThreadOpensByHand(t *testing.T) {
	t.Parallel()
	for _, agent := range []string{"codex", "claude-code"} {
		t.Run(agent, func(t *testing.T) {
			b := newBed(t)
			b.Env = append(b.Env, "TERM=xterm-256color")
			b.Shell("source", "git init -q; git commit -q --allow-empty -m first")
			// On a TTY, a CLI also asks the model for such things as a title, and in no fixed order.
			later := slices.Concat(slices.Repeat([]testbed.Reply{{Run: "touch by-hand"}}, 20), slices.Repeat([]testbed.Reply{{Say: "Seals"}}, 20))
			sshd, model := b.SSHD("box"), b.Model(append([]testbed.Reply{{Say: "Walruses"}}, later...)...)
			// It also looks for its vendor's news.
			proxy := httptest.NewServer(http.NotFoundHandler())
			t.Cleanup(proxy.Close)
			b.Configure(quick + "terminals:\n" + sshd.Terminal("box") + model.Env(sshd) + "      HTTPS_PROXY: " + proxy.URL + "\n      NO_PROXY: 127.0.0.1\n")
			p := b.Plan("run", b.Write("plan.yaml", "terminal: box\nsource: "+b.Path("source")+"\nsteps: [{agent: "+agent+", prompt: Name an animal.}]"))
			b.Write(sshd.Home+"/.claude.json", fmt.Sprintf(`{"hasCompletedOnboarding": true, "projects": {%q: {"hasTrustDialogAccepted": true}}}`, p.Sandbox))

			cli := b.StartOnTTY(append(strings.Fields(threadCommand(t, b, p.ID)), "Name another.")...)
			b.Until("the model is asked again, with the thread's history", func() bool {
				if cli.Ended() {
					t.Fatal(cli.Wait())
				}
				if agent == "codex" && strings.Contains(cli.Output(), "Trust") {
					cli.Type("\r")
				}
				return slices.ContainsFunc(model.Requests(), func(r testbed.Request) bool {
					return strings.Contains(r.Body, "Walruses") && strings.Contains(r.Body, "Name another.")
				})
			})
			if agent == "codex" { // Its own sandbox could not start within ours.
				b.UntilExists(p.Sandbox + "/by-hand")
				equal(t, "the real settings trust the sandbox", strings.Contains(b.Read(sshd.Home+"/.codex/config.toml"), p.ID), false)
			}
		})
	}
}
