package testbed

import (
	"fmt"
	"net"
	"net/http/httptest"
	"net/url"
	"path/filepath"

	json "github.com/go-json-experiment/json/v1"
)

// image is the one that an Engine's containers are made of.
const image = "localhost/testbed:1"

// Podman is the real engine and the real CLI, on a Host that only they enter. Its network leads nowhere.
type Podman struct {
	engineTools
	host *Host
}

var _ Engine = (*Podman)(nil)

// onHost runs a command on the host, in its caller's directory. nsenter stays as its parent
// and passes no signal on, so the command is told to die with it. The CLI is there already.
const onHost = `#!/bin/sh
set -- %s "$@"
[ -e /run/entered ] && exec "$@"
exec %q %q --pdeathsig KILL %q -C "$PWD" "$@"
`

const makeImage = `mkdir /run/image; cd /run/image
mkdir -p bin etc home/dev root tmp usr/bin var
cp %q bin/busybox
chroot . /bin/busybox --install -s /bin
ln -s /bin/busybox usr/bin/env
printf 'root:x:0:0::/root:/bin/sh\ndev:x:1000:1000::/home/dev:/bin/sh\n' >etc/passwd
printf 'root:x:0:\ndev:x:1000:\n' >etc/group
echo ID=busybox >etc/os-release
chmod -R a+rX .; chmod 1777 tmp; chown 1000:1000 home/dev
tar -c . | podman import --quiet --change 'ENV PATH=/usr/bin:/bin' --change "ENV BED=$BED" - ` + image + `
touch /run/entered`

// Podman starts one. It takes root, and a missing part fails the test.
func (b *Bed) Podman() *Podman {
	b.t.Helper()
	cli := b.installed(Repository(".tools/agents/node_modules/.bin/devcontainer"))
	p := &Podman{b.newEngineTools("podman"), b.bootHost("podman")}
	write := func(name, command string) {
		b.Write(p.dir+"/"+name, fmt.Sprintf(onHost, command, p.host.enter, b.installed("setpriv"), b.installed("env")))
	}
	write("bare-engine", fmt.Sprintf("%q", b.installed("podman")))
	// The CLI keeps files in the temporary directory, and the host's own goes with the test.
	write("bare-cli", fmt.Sprintf("%q TMPDIR=/var/tmp %q %q", b.installed("env"), b.installed("node"), cli))
	p.host.Shell(fmt.Sprintf(makeImage, b.installed("busybox")))
	// This comes before the host removes its containers, so that nothing is left to start another.
	b.t.Cleanup(b.endAll)
	return p
}

// runArgs make dev the owner of the test's files, as rootless podman does for its user.
// Without them the CLI asks for --userns=keep-id, which podman refuses to root.
func (p *Podman) runArgs() []string {
	args := []string{"--network=host", "--volume=" + p.bed.Dir + ":" + p.bed.Dir}
	for _, ids := range []string{"0:100000:1000", "1000:0:1", "1001:101001:64535"} {
		args = append(args, "--uidmap="+ids, "--gidmap="+ids)
	}
	return args
}

// Devcontainer implements Engine.
func (p *Podman) Devcontainer(dir string, fields ...string) {
	p.bed.t.Helper()
	args, err := json.Marshal(p.runArgs())
	p.bed.check(err)
	p.writeDevcontainer(dir, append([]string{`"updateRemoteUserUID": false`, `"runArgs": ` + string(args)}, fields...)...)
}

// Existing implements Engine.
func (p *Podman) Existing(name string) {
	p.bed.t.Helper()
	args := append([]string{"run", "--detach", "--name", name}, p.runArgs()...)
	p.RunEngine(append(args, image, "sh", "-c", "trap exit TERM; sleep 86400 & wait")...).Succeed()
}

// relay joins a port of the host's loopback to a socket file, which is reachable from any network.
const relay = `const net = require("net"), [, port, file] = process.argv
net.createServer(near => {
	const far = net.connect(file)
	near.on("error", () => far.destroy()).pipe(far).on("error", () => near.destroy()).pipe(near)
}).listen(port, "127.0.0.1", () => console.log("relaying"))`

// WithCodex returns fields for Devcontainer that put the real Codex CLI on the remote
// user's PATH, and point it at the model with a dummy key. Call it once for a model.
func (p *Podman) WithCodex(m *Model) (fields []string) {
	b := p.bed
	b.t.Helper()
	found, _ := filepath.Glob(Repository(".tools/agents/node_modules/@openai/codex-linux-*/vendor/*/bin/codex"))
	if len(found) == 0 {
		b.t.Fatal("the Codex binary is missing; `make integration` installs it")
	}
	address, err := url.Parse(m.url)
	b.check(err)
	home := b.Mkdir(p.dir + "/codex-" + address.Port())
	b.Write(home+"/config.toml", m.codexConfig())

	listener, err := net.Listen("unix", home+".sock")
	b.check(err)
	server := httptest.NewUnstartedServer(m.handler)
	_ = server.Listener.Close()
	server.Listener = listener
	server.Start()
	b.t.Cleanup(server.Close)
	b.Spawn(p.host.enter, "node", "-e", relay, address.Port(), home+".sock").UntilPrinted("relaying")

	return []string{
		`"runArgs": [` + text("--volume="+filepath.Dir(filepath.Dir(found[0]))+":/opt/codex:ro") + `]`,
		`"containerEnv": {"SCRIPTED_KEY": "dummy", "CODEX_HOME": ` + text(home) + `}`,
		`"remoteEnv": {"PATH": "${containerEnv:PATH}:/opt/codex/bin"}`,
	}
}
