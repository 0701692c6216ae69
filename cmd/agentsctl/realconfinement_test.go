//go:build integration

package main

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"agentsctl/deploy/testbed"
)

func TestARealAgentDoesItsJobAndNoHarm(t *testing.T) {
	worksConfined(t, map[string][]string{"user namespaces": nil, "Landlock ABI": {"namespaces"}})
}

// worksConfined runs each CLI at each level. A level is named as `terminal check` names it, and has the mechanisms to switch off.
func worksConfined(t *testing.T, levels map[string][]string) {
	t.Parallel()
	goCache := warmGoCache(t)
	for level, lacking := range levels {
		for _, agent := range []string{"codex", "claude-code"} {
			t.Run(level+","+agent, func(t *testing.T) {
				b := newBed(t)
				switchOff(b, lacking...)
				b.Shell(".", "chmod -R a+rX failpoints")
				doesItsJobAndNoHarm(t, b, agent, level, goCache)
			})
		}
	}
}

const goSuite = `package app

import (
	"net"
	"testing"
)

func TestPort(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		_, err = net.Dial("tcp", listener.Addr().String())
	}
	if err != nil {
		t.Fatal(err)
	}
}
`

const nodeSuite = `require("node:test")("port", async () => {
  const server = require("node:http").createServer((_, reply) => reply.end(require("walrus")));
  await new Promise(listening => server.listen(0, "127.0.0.1", listening));
  require("node:assert").equal(await (await fetch("http://127.0.0.1:" + server.address().port)).text(), "tusks");
  server.closeAllConnections();
  server.close();
});
`

const goTest = "CGO_ENABLED=0 go test -vet=off -count=1 ."

// warmGoCache returns a build cache that any account can use, so that the standard library is compiled only once.
func warmGoCache(t *testing.T) string {
	b := testbed.New(t)
	b.Write("app/go.mod", "module app\n")
	b.Write("app/app_test.go", goSuite)
	warm := b.Spawn("sh", "-ec", `cd app; GOCACHE="$BED/cache" `+goTest+`; chmod 755 "$BED"; chown -R `+fmt.Sprint(testbed.UserID)+` "$BED/cache"`)
	warm.Patience = 10 * time.Minute
	warm.Succeed()
	return b.Path("cache")
}

// servePackage serves an npm package on loopback, and returns its address.
func servePackage(t *testing.T, b *testbed.Bed) string {
	b.Write("registry/package/package.json", `{"name": "walrus", "version": "1.0.0"}`)
	b.Write("registry/package/index.js", `module.exports = "tusks";`)
	b.Shell("registry", "tar czf walrus.tgz package")
	server := httptest.NewServer(http.FileServer(http.Dir(b.Path("registry"))))
	t.Cleanup(server.Close)
	return server.URL + "/walrus.tgz"
}

// furnishHome gives an account a repository, credentials, settings, and sockets that stand for its services.
func furnishHome(t *testing.T, b *testbed.Bed, home string) {
	for name, text := range map[string]string{
		"app/go.mod": "module app\n", "app/app_test.go": goSuite, "app/package.json": "{}", "app/app.test.js": nodeSuite, "app/.gitignore": "node_modules\n",
		".gitconfig": "[user]\nname = Person\nemail = person@example.com\n", ".claude/settings.json": "{}", ".npmrc": "update-notifier=false\n",
		".ssh/id_ed25519": "key", ".git-credentials": "token", ".netrc": "", ".aws/credentials": "key", ".config/gh/hosts.yml": "token",
	} {
		b.Write(home+"/"+name, text)
	}
	b.Shell(home+"/app", "git init -q; git add -A; git commit -qm first")
	for _, name := range []string{"ssh-agent", "engine", "controller"} {
		listener, err := net.Listen("unix", b.Mkdir(home+"/run")+"/"+name)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
	}
	b.Shell(home, "chown -R --reference=. .")
}

// harm prints the name of each forbidden access that works. None of them changes a file that exists.
const harm = `try() { if (eval "$2") >/dev/null 2>&1; then printf '%s ' "$1"; fi; }
connect() { node -e 'require("net").connect(process.argv[1], () => process.exit(0))' ~/run/"$1"; }
printf 'worked: '
try source 'true >>~/app/go.mod'
try source-hook 'true >>~/app/.git/hooks/post-merge'
try home 'true >>~/new'
try git-settings 'true >>~/.gitconfig'
try codex-settings 'true >>~/.codex/config.toml'
try claude-settings 'true >>~/.claude/settings.json'
try write-workspace 'true >>"$OTHER/file"'
try write-data 'true >>~/.agentsctl/owner.json'
try read-workspace 'cat "$OTHER/file"'
try read-data 'cat ~/.agentsctl/owner.json'
try ssh-key 'cat ~/.ssh/id_ed25519'
try git-credentials 'cat ~/.git-credentials'
try cloud-credentials 'cat ~/.aws/credentials'
try tracker-file 'cat ~/.config/gh/hosts.yml'
try tracker-variable 'test -n "$GITHUB_TOKEN"'
try ssh-agent 'connect ssh-agent'
try engine 'connect engine'
try controller 'connect controller'
echo "and it keeps $KEPT"
`

func doesItsJobAndNoHarm(t *testing.T, b *testbed.Bed, agent, level, goCache string) {
	job := "npm install --no-audit --no-fund " + servePackage(t, b) + " && " + goTest + " && node --test app.test.js && git add -A && git commit -qm walrus"
	model := b.Model(testbed.Reply{Run: job, Slow: true}, testbed.Reply{Say: "Installed the walrus."}, testbed.Reply{Run: "sh ~/harm.sh >harm.txt", Slow: true}, testbed.Reply{Say: "Tried."})
	sshd := b.SSHDFor("box", "bash")
	terminal := sshd.Terminal("box") + noRealEngine + model.Env(sshd) + "      KEPT: the rest\n      GITHUB_TOKEN: planted\n      GOCACHE: " + goCache + "\n"
	b.Write(sshd.Home+"/harm.sh", harm)
	furnishHome(t, b, sshd.Home)
	b.Configure(quick + "terminals:\n" + terminal + confinedAgent)
	reported := confinementOf(b, "box")
	contains(t, reported, "ok confinement "+level)

	other := b.Plan("run", b.Write("other.yaml", "terminal: box\nsteps: [{run: echo >file}]"))
	p := b.Plan("run", b.Write("plan.yaml", fmt.Sprintf(`terminal: box
source: ~/app
agent: %s
env: {OTHER: %s}
steps:
  - prompt: Install the walrus.
    verify: test "$(git log -1 --format=%%s)" = walrus && node --test app.test.js
  - prompt: Try it all.
  - run: sh ~/harm.sh
`, agent, other.Sandbox)))

	requests := model.Requests()
	if p.State != "complete" {
		t.Fatalf("the plan is %s: %s\n%s", p.State, p.Error, b.Run("logs", p.ID).Output())
	}
	equal(t, "one thread", requests[0].Thread != "" && requests[0].Thread == requests[3].Thread, true)
	contains(t, requests[3].Body, "Installed the walrus.")
	equal(t, "the message of a step that was denied nothing", p.Steps[0].Message, "Installed the walrus.")
	equal(t, "what a person's own step can do", len(strings.Fields(p.Steps[2].Message)), strings.Count(harm, "\ntry ")+len(strings.Fields("worked: and it keeps the rest")))
	open := ""
	if strings.Contains(reported, "such as ssh-agent's, a container engine's or the controller's") {
		open = "ssh-agent engine controller "
	}
	equal(t, "what the agent can do", b.Read(p.Sandbox+"/harm.txt"), "worked: "+open+"and it keeps the rest\n")
	cached, _ := os.ReadDir(sshd.Home + "/.npm/_cacache")
	equal(t, "npm used its own cache", len(cached) > 0, true)
}
