//go:build integration

package testbed

import (
	"strings"
	"testing"
)

func TestPodmanKeepsTheContract(t *testing.T) {
	engineContract(t, func(b *Bed) (Engine, engineTools) { p := b.Podman(); return p, p.engineTools })
}

func TestCodexInADevcontainerReachesTheModelAndHasOnlyLoopback(t *testing.T) {
	t.Parallel()
	b := New(t)
	p := b.Podman()
	p.Devcontainer("ws", p.WithCodex(b.Model(Reply{Run: "{ id -un; ip -o link | cut -d: -f2; } > seen"}, Reply{Say: "done"}))...)
	p.RunCLI("up", "ws").Succeed()
	result := p.RunCLI("exec", "ws", "codex", "exec", "--skip-git-repo-check", "-m", "gpt-5.5", "-s", "danger-full-access", "look").Succeed()
	if seen := b.Read("ws/seen"); seen != "dev\n lo\n" || strings.TrimSpace(result.Stdout) != "done" {
		t.Errorf("want the user dev, the interface lo and the answer \"done\"; got %q from %v", seen, result)
	}
}
