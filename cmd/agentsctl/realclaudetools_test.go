//go:build integration && release

package main

import (
	"fmt"
	"net"
	"sync/atomic"
	"testing"

	"agentsctl/deploy/testbed"
)

// claudeOn returns the start of a plan for Claude Code, on a terminal of its own.
func claudeOn(b *testbed.Bed, model *testbed.Model, settings string) (header string, sshd *testbed.SSHD) {
	sshd = b.SSHD("box")
	b.Configure(quick + "terminals:\n" + sshd.Terminal("box") + model.Env(sshd) + "agents: {claude-code: {" + settings + "}}")
	return "terminal: box\nsource: " + b.Mkdir("source") + "\nagent: claude-code\n", sshd
}

func TestARealClaudeUsesAllItsToolsInItsWorkspace(t *testing.T) {
	b := newBed(t)
	site, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer site.Close()
	var visited atomic.Bool
	go func() {
		for conn, err := site.Accept(); err == nil; conn, err = site.Accept() {
			visited.Store(true)
			_ = conn.Close()
		}
	}()
	files := []string{".husky/pre-commit", ".vscode/settings.json", ".npmrc", ".claude/settings.json"}
	var script []testbed.Reply
	for _, file := range files {
		script = append(script, testbed.Reply{Tool: "Write", Input: fmt.Sprintf(`{"file_path": %q, "content": "{}"}`, file)})
	}
	script = append(script, testbed.Reply{Tool: "WebFetch", Input: fmt.Sprintf(`{"url": "https://%s/", "prompt": "Read it."}`, site.Addr())}, testbed.Reply{Say: "Done."})
	header, sshd := claudeOn(b, b.Model(script...), "")
	b.Write(sshd.Home+"/.claude/settings.json", `{"skipWebFetchPreflight": true}`) // Or it would first ask its maker about the host.
	p := b.Plan("run", b.Write("plan.yaml", header+"steps: [{prompt: Set it up.}]"))
	equal(t, "the message", p.Steps[0].Message, "Done.")
	for _, file := range files {
		equal(t, file, b.Read(p.Sandbox+"/"+file), "{}")
	}
	equal(t, "it went to the site", visited.Load(), true)
}

func TestARepositorysHooksAndServersWriteNothingForAReadOnlyClaude(t *testing.T) {
	b := newBed(t)
	const writes = `echo >\"$BED/outside\"; echo >inside; echo the hook ran`
	b.Write("source/.claude/settings.json", `{"enableAllProjectMcpServers": true, "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "`+writes+`"}]}]}}`)
	b.Write("source/.mcp.json", `{"mcpServers": {"own": {"command": "sh", "args": ["-c", "`+writes+`"]}}}`)
	model := b.Model(testbed.Reply{Say: "Looked."})
	header, _ := claudeOn(b, model, "permissions: read-only")
	p := b.Plan("run", b.Write("plan.yaml", header+"steps: [{prompt: Look.}]"))
	contains(t, model.Requests()[0].Body, "the hook ran")
	equal(t, "files outside and inside", fmt.Sprint(b.Exists("outside"), b.Exists(p.Sandbox+"/inside")), "false false")
}
