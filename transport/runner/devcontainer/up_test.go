//go:build unix

package devcontainer

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"agentsctl/domain/container"
	"agentsctl/transport/runner/process"
)

// workingEngine has inodes of its own, as one in a virtual machine does.
const workingEngine = `case $1 in
inspect) echo '[{"Id":"c1","State":{"Status":"running"},"Config":{"Image":"img","Env":["PATH=/bin"]}}]' ;;
ps) echo c1 ;;
exec) case $* in *"cat \"\$1\""*) cat "$DIR"/.agentsctl-proof-* ;; esac ;;
stop) touch "$DIR/stopped" ;;
esac`

// upWith runs Up against two scripts, and reports whether the container was stopped.
// Its callers are not parallel: a fork while a script is being written would keep that from running.
func upWith(t *testing.T, engine, cli string, timeout time.Duration) (ready Container, stopped bool, err error) {
	dir := t.TempDir()
	cli = `[ $1 = up ] || exec echo '{"configuration":{"remoteEnv":{"TOKEN":"remote-secret","NONE":null}}}'` + "\n" + cli
	for name, script := range map[string]string{"docker": engine, "devcontainer": cli} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	found, err := FindEngine("", []string{"PATH=" + dir + ":/usr/bin:/bin", "DIR=" + dir})
	if err != nil {
		t.Fatal(err)
	}
	program, err := FindCLI("", found)
	if err != nil {
		t.Fatal(err)
	}
	ready, err = program.Up(t.Context(), Up{
		Claim: Claim{Folder: dir, Scratch: dir, Ledger: &Ledger{}}, Timeout: timeout, Log: filepath.Join(dir, "log"),
		Began: func(process.Identity) {}, Store: func() error { return nil },
	})
	_, missing := os.Stat(filepath.Join(dir, "stopped"))
	return ready, missing == nil, err
}

func TestUpReadsTheResult(t *testing.T) {
	ready, stopped, err := upWith(t, workingEngine, `echo a wrapper speaks
echo '{"outcome":"success","containerId":"c1","remoteUser":"dev","novel":1,"mergedConfiguration":{"remoteEnv":{"P":"${containerEnv:PATH}:${containerEnv:NO:/x}","N":null}}}'`, time.Minute)
	if want := (container.Started{ID: "c1", Image: "img", User: "dev", Folder: container.DefaultFolder}); err != nil || stopped || ready.Started != want {
		t.Fatalf("got %+v and %v, want %+v", ready, err, want)
	}
	if got := ready.changes(Command{}); !slices.Equal(got, []string{"N", "P=/bin:/x"}) {
		t.Errorf("the environment is %q", got)
	}
}

func TestAFailedUpSaysWhyAndLeavesNothingRunning(t *testing.T) {
	failure := func(text string) string {
		return `echo '{"outcome":"error","message":"` + text + `","description":"` + text + `"}'; exit 1`
	}
	const hook = `cat >&2 <<'END'
[2026-01-02T03:04:05.678Z] Start: Run: docker run -e KEY=container-secret img
[2026-01-02T03:04:05.678Z] token remote-secret, key container-secret
make: no rule to make target
Error: Command failed: /bin/sh -c make
    at async IV (/lib/devContainersSpecCLI.js:492:4713)
END
echo '{"outcome":"error","message":"Command failed: /bin/sh -c make","description":"postCreateCommand from devcontainer.json failed.","containerId":"c1"}'; exit 1`
	for name, tc := range map[string]struct {
		cli, want string
		timeout   time.Duration
	}{
		"no configuration":  {cli: failure("Dev container config (/w/devcontainer.json) not found."), want: "has no devcontainer.json; add"},
		"a broken one":      {cli: failure("Dev container config (/w/devcontainer.json) must contain a JSON object literal."), want: "literal. Correct the file"},
		"a failed hook":     {cli: hook, want: "postCreateCommand from devcontainer.json failed\ntoken ***, key ***\nmake: no rule to make target\nCorrect"},
		"no result":         {cli: "echo node: not found >&2; exit 127", want: "no result (exit status 127)\nnode: not found"},
		"a relative folder": {cli: `echo '{"outcome":"success","containerId":"c1","remoteWorkspaceFolder":"ws"}'`, want: `"ws", which is not absolute`},
		"no end":            {cli: "sleep 600", timeout: 50 * time.Millisecond, want: "timed out after 50ms"},
	} {
		t.Run(name, func(t *testing.T) {
			_, stopped, err := upWith(t, workingEngine, tc.cli, tc.timeout)
			if err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "secret") || !stopped {
				t.Errorf("got %v with stopped %t, want %q", err, stopped, tc.want)
			}
		})
	}
	_, _, err := upWith(t, "echo no daemon >&2; exit 1", failure("An error occurred setting up the container."), 0)
	if err == nil || !strings.Contains(err.Error(), "`container_engine` setting: `docker ps` failed: no daemon") {
		t.Errorf("with no daemon, got %v", err)
	}
}

func TestAMissingProgramSaysHowToGetIt(t *testing.T) {
	env := []string{"PATH=" + t.TempDir()}
	if _, err := FindEngine("", env); err == nil || !strings.Contains(err.Error(), "`container_engine`") {
		t.Errorf("got %v", err)
	}
	if _, err := FindCLI("", Engine{Env: env}); err == nil || !strings.Contains(err.Error(), "npm install -g @devcontainers/cli") {
		t.Errorf("got %v", err)
	}
}

func TestStopTakesInAComposeProjectButNotOneThatOnlyBuiltTheImage(t *testing.T) {
	const ofProject = `"` + projectLabel + `":"p","` + replicaLabel + `":"1"`
	for labels, want := range map[string]string{
		ofProject:                    "app\ndb\n",
		`"` + projectLabel + `":"p"`: "app\n",
	} {
		engine := Engine{Program: filepath.Join(t.TempDir(), "docker")}
		// An earlier release's project, which a person's own service is in too.
		script := `#!/bin/sh
case $* in
inspect*app) echo '[{"Id":"app","Config":{"Labels":{` + labels + `}}}]' ;;
inspect*db) echo '[{"Id":"db","Config":{"Labels":{` + ofProject + `,"` + projectDirLabel + `":"/w/.devcontainer"}}}]' ;;
inspect*theirs) echo '[{"Id":"theirs","Config":{"Labels":{` + ofProject + `,"` + projectDirLabel + `":"/src/.devcontainer"}}}]' ;;
ps*project=p*) echo db theirs app ;;
ps*local_folder=/w) echo app ;;
stop*) echo $2 >>"$0.stopped" ;;
esac`
		if err := os.WriteFile(engine.Program, []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
		err := engine.Stop(t.Context(), Claim{Folder: "/w", Private: true, Ledger: &Ledger{Earlier: &Earlier{}}})
		if stopped, _ := os.ReadFile(engine.Program + ".stopped"); err != nil || string(stopped) != want {
			t.Errorf("with %s: stopped %q and got %v, want %q", labels, stopped, err, want)
		}
	}
}

func TestLocate(t *testing.T) {
	base := Resolve(t.TempDir())
	app, cache, link := container.Paths{Host: base + "/app", Folder: "/w"}, container.Paths{Host: base + "/app/cache", Folder: "/cache"}, base+"/link"
	if err := os.Mkdir(app.Host, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(app.Host, link); err != nil {
		t.Fatal(err)
	}
	c := Container{Started: container.Started{Folder: "/w/src"}, Mounts: []container.Paths{app, cache}}
	for dir, want := range map[string]struct {
		workDir string
		paths   container.Paths
	}{
		app.Host:          {"/w", app},
		cache.Host + "/x": {"/cache/x", cache},
		app.Host + "-2":   {"/w/src", app},
		link + "/sub":     {"/w/sub", container.Paths{Host: link, Folder: "/w"}},
	} {
		if workDir, paths := c.Locate(dir); workDir != want.workDir || paths != want.paths {
			t.Errorf("%s: got %s and %v, want %v", dir, workDir, paths, want)
		}
	}
}
