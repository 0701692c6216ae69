package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"agentsctl/deploy/testbed"
)

func onlySlog(t *testing.T, log string) {
	t.Helper()
	for line := range strings.Lines(log) {
		if !strings.HasPrefix(line, "time=") {
			t.Errorf("this line did not come through slog: %q", line)
		}
	}
}

func TestAGitCredentialAndTheEnvironmentReachNoLog(t *testing.T) {
	b := newBed(t)
	const secret = "hunter2"
	var offered atomic.Bool
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password == secret {
			offered.Store(true)
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer remote.Close()
	withSecret := strings.Replace(remote.URL, "//", "//user:"+secret+"@", 1)
	from := func(url string) string {
		return b.Write("plan.yaml", "source: "+url+"/app.git\nsteps:\n"+logged("a", "true"))
	}
	server := b.Server()

	var shown string
	for _, url := range []string{withSecret, strings.Replace(withSecret, "@", "%@", 1)} {
		for _, result := range []testbed.Result{b.Run("run", from(url)), b.Run("resource", "add", "git-checkout", "app", "--location", url)} {
			exits(t, result, 2, "credential helper")
			shown += result.Output()
		}
	}
	// Git itself puts it in the URL, from the environment of the run.
	b.Env = append(b.Env, "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url."+withSecret+".insteadOf", "GIT_CONFIG_VALUE_0="+remote.URL)
	clone := b.Run("run", from(remote.URL))
	exits(t, clone, 1, "Authentication failed")
	equal(t, "git offered it", offered.Load(), true)
	shown += clone.Output() + b.Must("events").Output() + b.Must("status").Output()

	b.Must("server", "stop")
	log := server.Succeed().Output()
	onlySlog(t, log)
	equal(t, "it was shown or logged", strings.Contains(shown+log, secret), false)
	equal(t, "files that hold it", b.Shell(".", "grep -rlF "+secret+" state || true"), "")
}

func TestAPanicInARequestIsLogged(t *testing.T) {
	b := newBed(t)
	server := b.Server()
	b.Write("failpoints/before-answer.panic-once", "")
	b.Run("config", "apply", "-f", b.Write("agents.yaml", quick))
	server.UntilPrinted("part=http")
	server.Kill()
	contains(t, server.Output(), "panic serving", "failpoint before-answer")
	onlySlog(t, server.Output())
}
