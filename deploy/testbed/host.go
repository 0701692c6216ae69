package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
)

// HostAddress is where containers reach their Host. It exists only in the Host's network.
const HostAddress = "192.0.2.1"

// Host is a machine that runs containers. It has its own network, mounts and processes,
// so any port is free there, and the kernel clears up whatever a test leaves.
type Host struct {
	bed *Bed
	// enter runs its arguments there, with podman's settings.
	enter string
}

// boot hides the directories that podman writes whatever its settings say. As the first
// process it reaps orphans, and it lasts until its input ends, as it does if the test crashes.
const boot = `
for dir in /run /var/lib /var/tmp /dev/shm; do mount -t tmpfs tmpfs $dir; done
mkdir /run/sshd
# No name server can be reached from here, and asking one for a stopped container takes seconds.
resolver=$(readlink -m /etc/resolv.conf)
if [ -e "$resolver" ]; then mount --bind /dev/null "$resolver"; else install -D /dev/null "$resolver"; fi
ip link set lo up
ip address add ` + HostAddress + `/32 dev lo
# A bridge's hardware address changes as containers come and go. Unless they are told, they lose their gateway.
echo 1 > /proc/sys/net/ipv4/conf/all/arp_notify
echo booted
cat
exit`

// podman's defaults ask for limits that may be over the hard ones, for systemd, and for
// crun, which refuses hybrid cgroups.
const containersConf = `[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
log_driver = "k8s-file"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
[network]
network_backend = "netavark"
network_config_dir = "/run/networks"
`

const storageConf = `[storage]
driver = "vfs"
graphroot = "/var/lib/containers/storage"
runroot = "/run/containers/storage"
`

// Host starts one, and has the bed's commands run there. It takes root.
func (b *Bed) Host() *Host {
	b.t.Helper()
	b.installed("iptables")
	b.installed("podman-compose")
	h := b.bootHost("host")
	b.Program = b.Write("host/agentsctl", fmt.Sprintf("#!/bin/sh\nexec %q env -C \"$BED\" %q \"$@\"\n", h.enter, b.Program))
	return h
}

// installed returns the path of a program that the test cannot do without.
func (b *Bed) installed(program string) string {
	b.t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		b.t.Fatalf("%v; `make integration` installs it", err)
	}
	return path
}

// bootHost starts one whose files are in a directory of the bed.
func (b *Bed) bootHost(dir string) *Host {
	b.t.Helper()
	for _, program := range []string{"unshare", "ip", "runc", "podman"} {
		b.installed(program)
	}
	if os.Geteuid() != 0 {
		b.t.Fatal("a host for containers needs root")
	}
	var output buffer
	cmd := exec.Command("unshare", "--net", "--mount", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-ec", boot)
	cmd.Stdout, cmd.Stderr = &output, &output
	input, err := cmd.StdinPipe()
	b.check(err)
	b.check(cmd.Start())
	b.t.Cleanup(func() {
		_ = input.Close()
		_ = cmd.Wait() // By then every process of the host has ended.
	})
	b.Until("the host has booted", func() bool { return strings.HasSuffix(output.String(), "\n") })
	if output.String() != "booted\n" {
		b.t.Fatalf("the host did not boot:\n%s", output.String())
	}

	h := &Host{b, b.Write(dir+"/enter", fmt.Sprintf(`#!/bin/sh
export CONTAINERS_CONF=%q CONTAINERS_STORAGE_CONF=%q
exec %q --target %d --net --mount --ipc --pid=/proc/%[4]d/ns/pid_for_children "$@"
`, b.Write(dir+"/containers.conf", containersConf), b.Write(dir+"/storage.conf", storageConf), b.installed("nsenter"), cmd.Process.Pid))}
	b.t.Cleanup(func() {
		if b.t.Failed() {
			b.t.Log(h.Start(`podman ps -a; for name in $(podman ps -a --format '{{.Names}}'); do echo "$name:"; podman logs --tail 30 "$name" 2>&1; done`).Wait().Output())
		}
		// Their cgroups are the one thing that would outlast the host.
		h.Shell("podman rm --all --force --time 0")
	})
	return h
}

// Start starts a script on the host, in the bed's directory.
func (h *Host) Start(script string) *Process {
	h.bed.t.Helper()
	return h.bed.Spawn(h.enter, "sh", "-ec", `cd "$BED"; `+script)
}

// Shell runs a script that has to succeed, and returns what it printed.
func (h *Host) Shell(script string) string {
	h.bed.t.Helper()
	return strings.TrimSpace(h.Start(script).Succeed().Stdout)
}

// Serve has a server answer on port 22 of HostAddress too, and returns its line for known_hosts.
func (h *Host) Serve(s *SSHD) string {
	h.bed.t.Helper()
	h.Start(fmt.Sprintf("exec %s -D -e -f %q -o PidFile=none -o ListenAddress=%s:22", sshdPath, s.Dir+"/sshd_config", HostAddress)).
		UntilPrinted("Server listening")
	return HostAddress + " " + h.bed.Read(s.Dir+"/host-ed25519.pub")
}

var buildStatic = sync.OnceValue(func() error {
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", binaries+"/static/", "./cmd/...")
	cmd.Dir = repository
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building without cgo: %w\n%s", err, output)
	}
	return nil
})

// Static puts the programs in a directory of the bed as users deploy them: without cgo.
func (b *Bed) Static(dir string) {
	b.t.Helper()
	b.check(buildStatic())
	b.Shell(dir, fmt.Sprintf("chmod 755 .; install %q/static/* .", binaries))
}
