//go:build integration && release

package main

import (
	"testing"

	"agentsctl/deploy/testbed"
)

// onTerminals is the config of a project that delivers to a forge from one of some machines.
func (p board) onTerminals(forge testbed.Forge, terminals, route string) string {
	return quick + scriptedAgent + "terminals:\n" + terminals + "projects:\n" + p.project("agent: script, terminal: "+route, "pull_request: true", "source: "+forge.Source())
}

func TestAnOlderWorkspaceTakesBackNothingThatAnotherHasPushed(t *testing.T) {
	b := newBed(t)
	forge := b.GitHub()
	p, env := newBoard(b, "GW", forge), "    env:\n"+gitEnv(forge)
	terminals := "  local:\n" + env + b.SSHD("box").Terminal("box") + env
	b.Configure(p.onTerminals(forge, terminals, "local"))
	b.Must("project", "setup", p.name)
	b.Server()
	n := p.Create(testbed.Maintainer, "Paint the shed", "")
	branch := "agents/" + p.key(n)
	for round, route := range []string{"local", "box", "local"} {
		b.Configure(p.onTerminals(forge, terminals, route))
		p.sendBack(n)
		p.answer(n, round+1, "[review]")
		p.untilNotices(n, "pull request", round+1)
		p.until(n, "review", testbed.Reviewer)
		if round == 0 {
			forge.Commit(testbed.Reviewer, branch, "theirs", "mine\n")
		}
	}
	equal(t, "the files", forge.File(branch, "theirs")+forge.File(branch, "work"), "mine\n"+p.run(n, 1)+"\n"+p.run(n, 2)+"\n"+p.run(n, 3)+"\n")
}

func TestAMergeAfterARestoreKeepsWorkThatTheBackupLacks(t *testing.T) {
	b, _ := newCluster(t)
	forge, box := b.GitHub(), b.SSHD("box")
	p := newBoard(b, "GW", forge)
	b.Configure(p.onTerminals(forge, box.Terminal("box")+"    env:\n"+gitEnv(forge), "box"))
	b.Must("project", "setup", p.name)
	n := p.queue("Paint the shed")
	p.answer(n, 1, "[review]")
	p.until(n, "review", testbed.Reviewer)
	p.untilWaitingFor(n, "person")
	b.Must("cluster", "backup", "old.backup")
	p.sendBack(n)
	p.answer(n, 2, "[question]")
	p.until(n, "waiting", testbed.Maintainer)
	workspace := b.Issue(p.key(n)).Workspace

	box.Link.Cut()
	b.Must("cluster", "restore", "old.backup", "--yes")
	forge.Merge(forge.Pulls()[0].Number)
	p.untilNotices(n, "was merged", 1)
	box.Link.Heal()
	p.untilNotices(n, "is kept", 1)
	equal(t, "the work is there", b.Exists(workspace+"/work"), true)
}
