//go:build integration && release

package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

func TestTheUnitPassesSystemdsCheck(t *testing.T) {
	b := newBed(t)
	// The check wants the program to exist.
	unit := strings.ReplaceAll(b.Read(testbed.Repository("deploy/agentsctl.service")), "/usr/local/bin/agentsctl", b.Program)
	verify := func(unit string) testbed.Result {
		return b.Spawn("systemd-analyze", "verify", "--recursive-errors=no", b.Write("agentsctl.service", unit)).Wait()
	}
	b.Shell(".", "touch agentsctl.service") // Write would make it executable, which draws a complaint.
	sound := verify(unit)
	exits(t, sound, 0)
	equal(t, "complaints", sound.Output(), "")
	contains(t, verify(strings.Replace(unit, "ProtectSystem=", "ProtectSistem=", 1)).Output(), "ProtectSistem")
}

// newHost has the binaries in bin, and in cluster/ssh what it takes to log in to the host as user.
func newHost(t *testing.T) (b *testbed.Bed, host *testbed.Host, user string) {
	t.Helper()
	b = newBed(t)
	b.Static("bin")
	sshd := b.SSHD("box")
	host = b.Host()
	b.Write("cluster/ssh/known_hosts", host.Serve(sshd))
	b.Write("cluster/ssh/id_ed25519", b.Read("box/id"))
	return b, host, sshd.User
}

// untilNodesAnswer is what tells that each service is up: podman-compose exits 0 even if none is.
func untilNodesAnswer(b *testbed.Bed) (leader string) {
	b.Until("three nodes answer, and one leads", func() bool {
		result := b.Run("cluster", "status", "--json")
		if result.Code != 0 {
			return false
		}
		status := testbed.Decode[testbed.ClusterStatus](b, result)
		leader = status.Leader
		return leader != "" && len(status.Nodes) == 3 &&
			!slices.ContainsFunc(status.Nodes, func(n testbed.NodeStatus) bool { return !n.Reachable || n.Role != "leader" && n.Role != "follower" })
	})
	return leader
}

func TestAPlanOutlivesTheLeadersContainer(t *testing.T) {
	b, host, user := newHost(t)

	// These are the commands of docs/deployment.md.
	const compose = "podman-compose -p agentsctl -f deploy/compose.yaml "
	b.Env = append(b.Env, "AGENTSCTL_CLUSTER="+b.Path("cluster"))
	host.Shell(fmt.Sprintf("ln -s %q deploy", testbed.Repository("deploy")) + `
podman build -t localhost/agentsctl -f deploy/Containerfile bin
bin/agentsctl cluster init --out "$AGENTSCTL_CLUSTER" a=a:7400 b=b:7400 c=c:7400
sed -i 's/=a:7400/=127.0.0.1:7401/; s/=b:7400/=127.0.0.1:7402/; s/=c:7400/=127.0.0.1:7403/' "$AGENTSCTL_CLUSTER/admin.yaml"
(cd "$AGENTSCTL_CLUSTER" && chown -R 65532:65532 a b c ssh)`)
	up := func() {
		started := host.Start(compose + "up -d").Succeed()
		if running := host.Shell("podman ps --format '{{.Names}}' | sort | xargs"); running != "agentsctl_a_1 agentsctl_b_1 agentsctl_c_1" {
			t.Fatalf("running: %q, after %v", running, started)
		}
		untilNodesAnswer(b)
	}
	b.UseContext(b.Path("cluster/admin.yaml"))
	up()
	equal(t, "user, capabilities and gain of privileges",
		host.Shell(`echo $(awk '/^(Uid|CapBnd|NoNewPrivs):/ {print $2}' /proc/$(podman inspect -f '{{.State.Pid}}' agentsctl_a_1)/status)`), "65532 0000000000000000 1")

	b.Configure(quick + fmt.Sprintf("terminals:\n  box:\n    ssh: %s@%s:22\n    identity_file: ~/.ssh/id_ed25519\n    known_hosts: ~/.ssh/known_hosts\n", user, testbed.HostAddress))
	p := b.Plan("run", planFile(b, logged("a", "true"), logged("b", gate("go")), logged("c", "true")), "--terminal", "box", "--detach")
	b.UntilExists("go.pid")
	killed := "agentsctl_" + untilNodesAnswer(b) + "_1"
	host.Shell("podman kill " + killed + "; podman wait " + killed)
	b.Until("the next leader has the run", func() bool {
		status := b.Run("status", "--json")
		return status.Code == 0 && len(testbed.Decode[testbed.Status](b, status).Inflight) == 1
	})
	equal(t, "starts so far", starts(b), "a b")
	b.Write("go", "")
	finished := finishes(t, b, p.ID)
	equal(t, "starts", starts(b), "a b c")
	equal(t, "the killed container", host.Shell("podman inspect -f '{{.State.Running}} {{.State.ExitCode}}' "+killed), "false 137")
	host.Shell("podman start " + killed)
	untilNodesAnswer(b)

	// Unlike `podman kill`, a crash is for the restart policy to fix.
	host.Shell("kill -KILL $(podman inspect -f '{{.State.Pid}}' " + killed + ")")
	b.Until("the container is restarted", func() bool {
		return host.Shell("podman inspect -f '{{.State.Running}} {{.RestartCount}}' "+killed) == "true 1"
	})
	untilNodesAnswer(b)

	host.Shell(compose + "down -t 30")
	equal(t, "containers", host.Shell("podman ps -aq"), "")
	up()
	equal(t, "the plan, from the volumes", fmt.Sprint(b.Show(p.ID).Steps), fmt.Sprint(finished.Steps))
	equal(t, "starts at the end", starts(b), "a b c")
}

// machine makes a root for systemd that has this machine's /usr, and no unit but ours.
const machine = `
mkdir -p usr etc/systemd/system var/lib var/tmp tmp
for dir in bin sbin lib lib64; do ln -s usr/$dir; done
echo root:x:0:0::/root:/bin/sh > etc/passwd; echo root:x:0: > etc/group
cp /etc/os-release etc
for name in sysinit basic multi-user; do echo '[Unit]' > etc/systemd/system/$name.target; done`

func TestTheUnitRunsAPlanThroughAProxyCommand(t *testing.T) {
	b, host, user := newHost(t)
	b.Write("cluster/ssh/config", fmt.Sprintf("User %s\nHostName %s\nHost box\nProxyCommand ssh -J first -W %%h:%%p second\n", user, testbed.HostAddress))
	b.Must("cluster", "init", "--out", "cluster", "a=127.0.0.1:7400")
	b.Write("cluster/a/node.yaml", b.Read("cluster/a/node.yaml")+"metrics: 127.0.0.1:9400\n")
	b.Shell("machine", machine)
	// systemd must be allowed to make the unit's mounts.
	host.Shell(fmt.Sprintf(`podman run -d -t --name machine --systemd always --network host --cap-add SYS_ADMIN --security-opt apparmor=unconfined \
		-e SYSTEMD_UNIT_PATH=/etc/systemd/system -e AGENTSCTL_CLUSTER=/cluster \
		-v /usr:/usr:ro -v "$BED/bin:/usr/local/bin:ro" -v "$BED/cluster:/cluster:ro" -v %q:/deploy:ro \
		--rootfs "$BED/machine" /lib/systemd/systemd --unit multi-user.target --default-standard-output inherit`, testbed.Repository("deploy")))
	inside := func(script string) string {
		return host.Shell("podman exec machine sh -ec '" + script + "'")
	}
	b.Until("systemd is up", func() bool { return host.Start("podman exec machine systemctl is-system-running").Wait().Code == 0 })

	// These are the commands of docs/deployment.md.
	inside(`
useradd --system --user-group --home-dir /var/lib/agentsctl --shell /usr/sbin/nologin agentsctl
install -d -m 700 /var/lib/agentsctl
cp -R "$AGENTSCTL_CLUSTER/a/." /var/lib/agentsctl
cp -R "$AGENTSCTL_CLUSTER/ssh/." /var/lib/agentsctl/.ssh
chown -R agentsctl: /var/lib/agentsctl
install -m 644 deploy/agentsctl.service /etc/systemd/system
systemctl enable --now agentsctl`)
	property := func(name string) string { return inside("systemctl show --value -p " + name + " agentsctl") }
	b.UseContext(b.Path("cluster/admin.yaml"))
	b.Until("the node leads", func() bool { return b.Run("cluster", "status").Code == 0 })
	pid := property("MainPID")
	equal(t, "capabilities, gain of privileges and system call filter",
		inside(`echo $(grep -E "^(CapBnd|NoNewPrivs|Seccomp):" /proc/`+pid+`/status | cut -f 2)`), "0000000000000000 1 2")
	contains(t, inside("cat /proc/"+pid+"/mountinfo"), " / ro,", " /var/lib/agentsctl/node.yaml ro,", " /var/lib/agentsctl/.ssh ro,")
	contains(t, host.Shell(`bash -c 'exec 3<>/dev/tcp/127.0.0.1/9400; printf "GET /metrics HTTP/1.0\r\n\r\n" >&3; cat <&3'`), "process_start_time_seconds")

	b.Configure(quick + "terminals: {box: {ssh: box}}")
	p := b.Plan("run", planFile(b, logged("a", gate("go")), logged("b", "true")), "--terminal", "box", "--detach")
	b.UntilExists("go.pid")
	inside("kill -KILL " + pid)
	b.Until("the node is restarted", func() bool { return property("NRestarts") == "1" && b.Run("cluster", "status").Code == 0 })
	b.Write("go", "")
	finishes(t, b, p.ID)
	equal(t, "starts", starts(b), "a b")
	inside("systemctl stop agentsctl")
	equal(t, "how it stopped", property("Result"), "success")
}
