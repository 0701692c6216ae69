//go:build integration

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/deploy/testbed"
)

// issueAgent notes each of its starts on its terminal.
const issueAgent = `agents: {script: {kind: command, command: 'cat > /dev/null; echo "$AGENTS_RUN_ID" >> ~/issues; sleep 0.2; echo "[review] Done."'}}` + "\n"

func (l *load) queueIssue() { l.issues = append(l.issues, l.board.queue("Work through the chaos")) }

// auditIssues sees every issue to review. Each must have run once, and have been reported once.
func (l *load) auditIssues() (violations []string) {
	for _, number := range l.issues {
		l.board.until(number, "review", testbed.Reviewer)
		starts := strings.Count(l.bed.Read(l.terminals[1].Home+"/issues"), l.board.key(number)+"-")
		if told := l.board.told(number); starts != 1 || strings.Count(told, "Result") != 1 || strings.Count(told, "Started") > 1 {
			violations = append(violations, fmt.Sprintf("%s started %d times, and has the comments %s", l.board.key(number), starts, told))
		}
	}
	return violations
}

// insist repeats a command that is safe to repeat, while it finds no leader or no terminal.
func (l *load) insist(env []string, args ...string) (out []byte, err error) {
	for began := time.Now(); time.Since(began) < 2*time.Minute; time.Sleep(200 * time.Millisecond) {
		if out, err = l.command(env, args...); err == nil {
			return out, nil
		}
	}
	return nil, fmt.Errorf("%q kept failing: %w: %s", args, err, out)
}

// rollBackAndApply takes uploaded plans through a rollback, a resume and an apply, one after another.
func (l *load) rollBackAndApply(ctx context.Context, env []string) {
	for n := 0; ctx.Err() == nil; n++ {
		err := l.rollBackAndApplyOnce(env, fmt.Sprint("source-", n), fmt.Sprint("box", n%2))
		l.mu.Lock()
		l.applied++
		if err != nil {
			l.misapplied = append(l.misapplied, err.Error())
		}
		l.mu.Unlock()
	}
}

func (l *load) rollBackAndApplyOnce(env []string, name, terminal string) error {
	source, plan := l.bed.Path(name), "source: "+name+"\nterminal: "+terminal+"\nsteps:\n"
	for _, step := range []string{"a", "b", "c"} {
		plan += fmt.Sprintf("  - {name: %s, run: 'echo %[1]s >> file; echo %[1]s >> %s.starts'}\n", step, source)
	}
	if err := errors.Join(os.Mkdir(source, 0o700), os.WriteFile(source+"/file", []byte("first\n"), 0o600), os.WriteFile(source+".yaml", []byte(plan), 0o600)); err != nil {
		return err
	}
	var p testbed.Plan
	out, err := l.insist(env, "plan", "create", source+".yaml") // A plan whose answer was lost is never started.
	if err := cmp.Or(err, json.Unmarshal(out, &p)); err != nil {
		return err
	}
	for _, args := range [][]string{{"start"}, {"wait"}, {"rollback", "--before", "b", "--yes"}, {"resume", "--detach"}, {"wait"}, {"apply", "--yes"}} {
		if _, err := l.insist(env, append([]string{"plan", args[0], p.ID}, args[1:]...)...); err != nil {
			return err
		}
	}
	if file, starts := l.bed.Read(source+"/file"), l.bed.Read(source+".starts"); file != "first\na\nb\nc\n" || starts != "a\nb\nc\nb\nc\n" {
		return fmt.Errorf("plan %s applied %q, after the starts %q", p.ID, file, starts)
	}
	return nil
}
