//go:build unix

package process

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// This is a shim on macOS, which adopts no orphan and cannot read every environment.
func TestTheLeaderOfASessionStopsAnOrphanWithNoMarker(t *testing.T) {
	if os.Getenv("LEADS") == "" {
		leader := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		leader.Env, leader.SysProcAttr = append(os.Environ(), "LEADS=1"), &syscall.SysProcAttr{Setsid: true}
		if said, err := leader.CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, said)
		}
		return
	}
	said, err := exec.Command("/bin/sh", "-c", "sleep 30 >/dev/null 2>&1 & echo $!").Output()
	pid, _ := strconv.Atoi(strings.TrimSpace(string(said)))
	orphan := Identify(pid)
	if err != nil || orphan.Birth == "" {
		t.Fatalf("got %q and %v", said, err)
	}
	defer orphan.signal(syscall.SIGKILL)
	if err := (Family{Ancestor: os.Getpid(), Session: os.Getpid()}).Stop(context.Background(), 0); err != nil || Identify(pid) == orphan {
		t.Errorf("got %v, and the orphan is %+v", err, Identify(pid))
	}
}

func TestAnArgumentIsNotTakenForAVariable(t *testing.T) {
	const block = "\x03\x00\x00\x00/usr/bin/grep\x00\x00\x00grep\x00\x00MARK=1\x00HOME=/\x00TERM=xterm"
	if got := afterArguments([]byte(block)); !slices.Equal(got, []string{"HOME=/", "TERM=xterm"}) {
		t.Errorf("got %q", got)
	}
	for end := range len(block) {
		if got := afterArguments([]byte(block[:end])); slices.Contains(got, "MARK=1") {
			t.Errorf("cut at %d: got %q", end, got)
		}
	}
}
