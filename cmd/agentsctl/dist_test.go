//go:build integration && release

package main

import (
	"path/filepath"
	"runtime"
	"testing"

	"agentsctl/deploy/testbed"
)

// worksOverSSH has an installed program run a plan on an SSH terminal, which must get the small runner from beside it.
func worksOverSSH(t *testing.T, program, runner string) {
	b := newBed(t)
	b.Program = program
	sshd, _ := behindSSHD(b, "")
	b.Must("init")
	contains(t, b.Must("run", "plan.yaml", "--terminal", "box").Stdout, "Hello, world!")
	b.Shell(sshd.Root(), "cmp bin/agents-runner-* "+runner)
}

// For this platform alone, and without -trimpath, so that what other tests have compiled is used again.
func TestTheArchiveAndThePackageRunAPlanOverSSH(t *testing.T) {
	const platform, name = "linux-" + runtime.GOARCH, "agentsctl-1.2.0-rc.1-linux-" + runtime.GOARCH
	b := newBed(t)
	b.ShareGo()
	b.Static("unused") // Other tests compile the same, and doing so beside them would double the work.
	b.Shell(".", "VERSION=1.2.0-rc.1 "+testbed.Repository("deploy/dist/build.sh")+" dist "+platform)
	b.Shell("dist", "sha256sum -c SHA256SUMS; tar -xzf "+name+".tar.gz; dpkg-deb -R *.deb root; cd "+name+"; sha256sum -c SHA256SUMS")
	contains(t, b.Read("dist/root/DEBIAN/control"), "Version: 1.2.0~rc.1\n", "Architecture: "+runtime.GOARCH+"\n")
	contains(t, b.Read("dist/root/usr/lib/systemd/system/agentsctl.service"), "\nExecStart=/usr/bin/agentsctl server ")
	contains(t, b.Read("dist/root/usr/share/bash-completion/completions/agentsctl"), "__start_agentsctl")

	for form, at := range map[string]struct{ program, runners string }{
		"archive": {name + "/bin/agentsctl", name + "/bin"},
		"package": {"root/usr/bin/agentsctl", "root/usr/lib/agentsctl"},
	} {
		program := b.Path("dist/" + at.program)
		contains(t, b.Spawn(program, "version").Succeed().Stdout, "agentsctl v1.2.0-rc.1 ")
		t.Run(form, func(t *testing.T) {
			worksOverSSH(t, program, filepath.Join(b.Path("dist"), at.runners, "agents-runner-"+platform))
		})
	}
}

func TestWhatGoInstallsRunsAPlanOverSSH(t *testing.T) {
	b := newBed(t)
	b.ShareGo()
	b.Shell(testbed.Repository("."), `GOBIN="$BED/bin" go install ./cmd/...`)
	equal(t, "programs", b.Shell("bin", "ls"), "agents-runner\nagentsctl\n")
	t.Run("plan", func(t *testing.T) { worksOverSSH(t, b.Path("bin/agentsctl"), b.Path("bin/agents-runner")) })
}
