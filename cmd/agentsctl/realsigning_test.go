//go:build integration

package main

import (
	"fmt"
	"testing"
)

func TestAnAgentsUnsignedCommitsReachTheRemoteSigned(t *testing.T) {
	t.Parallel()
	for program, setup := range map[string]string{
		"gpg": `gpg -q --batch --passphrase '' --quick-generate-key 'Worker <work@example.com>' ed25519 2>&1`,
		"ssh-keygen": `ssh-keygen -q -t ed25519 -N '' -f key; echo "work@example.com $(cat key.pub)" > signers
			git config --global gpg.format ssh; git config --global user.signingkey ~/key; git config --global gpg.ssh.allowedSignersFile ~/signers`,
	} {
		t.Run(program, func(t *testing.T) {
			b := newBed(t)
			forge := b.GitHub()
			d := newDelivery(t, b, forge)
			b.Shell("home", setup+"\ngit config --global user.name Worker; git config --global user.email work@example.com; git config --global commit.gpgsign true")
			unsigned := func(name string) string {
				return fmt.Sprintf("echo > %s; git add -A; git -c commit.gpgsign=false -c user.email=agent@example.com commit -qm %[1]s; ", name)
			}
			log := func(branch string) string {
				return d.person("echo $(git log --format='%G?:%s' --author=agent@ origin/main..origin/" + branch + ")")
			}
			d.round(unsigned("one"))
			d.ends("review")
			first := forge.Log(d.branch())[0]
			d.round(unsigned("two"))
			d.ends("review")
			equal(t, "an issue's commits", log(d.branch()), "G:two G:one")
			equal(t, "the first round's commit", forge.Log(d.branch())[1], first)

			pushed := b.PauseAt("after-Push")
			p := b.Plan("run", b.Write("plan.yaml", fmt.Sprintf("source: %s\nsteps: [{run: %q}]", forge.Source(), unsigned("three")+unsigned("four")+"echo > five")))
			apply := b.Start("plan", "apply", p.ID, "--yes")
			pushed.Reached()
			first = forge.Log("agents/" + p.ID)[0]
			apply.Kill()
			b.Kill(b.Status().Controller.PID)
			b.Server()
			b.Until("the plan is applied", func() bool { return b.Show(p.ID).State != "processing" })
			equal(t, "the plan", b.Show(p.ID).State, "applied")
			equal(t, "a plan's commits", log("agents/"+p.ID), "G:four G:three")
			equal(t, "its branch after the repeat", forge.Log("agents/" + p.ID)[0], first)
		})
	}
}
