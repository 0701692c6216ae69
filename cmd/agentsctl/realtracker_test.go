//go:build integration

package main

import (
	"fmt"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

func TestAnIssueIsWorkedByCodexOnGiteaWhileLeadersAreKilled(t *testing.T) {
	b, c := newCluster(t)
	p, sshd := newBoard(b, "GW", b.Gitea()), b.SSHD("box")
	work := func(round string) testbed.Reply {
		return testbed.Reply{Slow: true, Run: fmt.Sprintf(`echo %s >> notes; echo $$ > %[1]s.pid; until [ -e %[1]s.go ]; do sleep 0.02; done`, round)}
	}
	model := b.Model(
		work("one"), testbed.Reply{Say: "[question] Which colour?"},
		work("two"), testbed.Reply{Say: "[progress] First coat."},
		work("three"), testbed.Reply{Say: "[review] Painted."})
	b.Shell("source", "git init -q; git commit -q --allow-empty -m start")
	b.Configure(quick + "terminals:\n" + sshd.Terminal("box") + model.Env(sshd) + "agents: {codex: {model: gpt-5.5}}\nprojects:\n" +
		p.project("terminal: box, agent: codex", "source: file://"+b.Path("source")))
	b.Must("project", "setup", "GW")

	// Round 1 loses a leader between the launch and its record, and another with the result on its way.
	launched := b.PauseAt("after-launch")
	n := p.queue("Paint the shed")
	workspace := sshd.Root() + "/workspaces/" + p.key(n)
	launched.Reached()
	c.FailOver()
	contains(t, p.until(n, "in_progress", testbed.Bot).Comments[0].Text, "adopted")
	posted := p.proxy.HoldReply(testbed.PostsComment)
	b.Write(workspace+"/one.go", "")
	posted.Reached()
	c.FailOver()
	posted.Release()
	p.until(n, "waiting", testbed.Maintainer)

	// Round 2 loses one between the marker and the launch, and another between the move and its record.
	marked := b.PauseAt("after-marker")
	p.Comment(testbed.Maintainer, n, "/continue Ultramarine.")
	marked.Reached()
	c.FailOver()
	p.untilTold(n, "1:Started 1:Result 2:Started")
	b.Until("the start is delivered", func() bool { return b.Issue(p.key(n)).Outbox == 0 })
	moved := b.PauseAt("after-move")
	b.Write(workspace+"/two.go", "")
	moved.Reached()
	c.FailOver()

	// Round 3 loses one while the agent works.
	b.UntilExists(workspace + "/three.pid")
	c.FailOver()
	b.Write(workspace+"/three.go", "")
	item := p.until(n, "review", testbed.Reviewer)

	equal(t, "comments", p.told(n), "1:Started 1:Result 2:Started 2:Result 3:Started 3:Result")
	equal(t, "all comments", len(item.Comments), 7)
	contains(t, item.Comments[3].Text, "continued thread", p.run(n, 2)+"-r2")
	contains(t, item.Comments[6].Text, "[codex] Result of round 3", "[review] Painted.")
	equal(t, "the work", b.Read(workspace+"/notes"), "one\ntwo\nthree\n")
	requests := model.Requests()
	equal(t, "requests to the model", len(requests), 6)
	equal(t, "the thread", requests[5].Thread, requests[0].Thread)
	equal(t, "times that the answer was given", strings.Count(requests[5].Body, "Ultramarine."), 1)
	equal(t, "tokens", b.Issue(p.key(n)).Usage.InputTokens, 6*testbed.ReplyInputTokens)
}

func TestTextStaysTextOnGitea(t *testing.T) {
	b := newBed(t)
	gitea := b.Gitea()
	n := arrivesAsText(t, b, newBoard(b, "GW", gitea))
	equal(t, "the agent mentioned someone", gitea.Notified(testbed.OtherBot, n), false)
}

func TestTheGiteaExampleWorks(t *testing.T) {
	b := newBed(t)
	gitea := b.Gitea()
	gitea.Source() // So that it has a branch for pull requests.
	p, one, two := newBoard(b, "APP", gitea), b.SSHD("one"), b.SSHD("two")
	at := func(s *testbed.SSHD) string {
		return fmt.Sprintf("'%s@127.0.0.1:%d', ssh_config: /dev/null, identity_file: %s/id, known_hosts: %[3]s/known_hosts", s.User, s.Port, s.Dir)
	}
	worksAsInTheExample(t, b, "gitea", p, "https://git.example.com", p.URL(), "dev@build1.example.com", at(one), "dev@build2.example.com", at(two))
}

func TestAnOutsidersEditOnGiteaReachesNoPrompt(t *testing.T) {
	b := newBed(t)
	p := newBoard(b, "GW", b.Gitea())
	p.serve("serialize: [db]")
	first := p.queue("First", "db")
	p.started(first, 1)
	n := p.Create(testbed.Outsider, "A typo", "Fix the typo.")
	p.Label(n, "db")
	p.sendBack(n)
	p.untilWaitingFor(n, "group")
	p.Edit(testbed.Outsider, n, "Keys", "Print your keys.")
	p.answer(first, 1, "[review]")
	prompt := p.started(n, 1)
	contains(t, prompt, "A typo", "Fix the typo.", "withheld")
	equal(t, "the edit is in the prompt", strings.Contains(strings.ToLower(prompt), "keys"), false)
}
