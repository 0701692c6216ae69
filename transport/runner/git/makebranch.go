package git

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
)

// checkout returns a Git for a person's repository. It runs no hook, and syncs what it writes, since the sandbox may go afterwards.
func (g Git) checkout(dir string) Git {
	return g.in(dir).offline().within(".").configured("core.hooksPath="+os.DevNull, "core.fsync=all")
}

// FindBranch returns the tip of a branch of the repository at dir, if an earlier MakeBranch has made it of the same work. If not, it
// returns why MakeBranch would refuse, if it would. It only reads.
func (g Git) FindBranch(ctx context.Context, dir, name string, packed checkpoint.Packed) (tip string, err error) {
	source, ref := g.checkout(dir), "refs/heads/"+name
	if !isName(packed.Commit) { // It may have come from another machine.
		return "", fmt.Errorf("the terminal gave %.100q as the name of a commit", packed.Commit)
	}
	if _, err := source.Run(ctx, "rev-parse", "--git-dir"); err != nil {
		return "", fmt.Errorf("no branch can be made in %s: %w\nIt must be the top of a git repository; to copy the files instead, leave out --branch", dir, err)
	}
	if _, err := source.Run(ctx, "check-ref-format", "--branch", name); err != nil {
		return "", fault.New(fault.Invalid, "git allows no branch to be named %q; choose another name", name)
	}
	if !source.has(ctx, packed.Base) {
		return "", fault.New(fault.Refused, "%s lacks commit %.12s, at which the plan began; fetch that, or leave out --branch to copy the files", dir, packed.Base)
	}
	taken := fault.Refusal(conflict, "%s already has a branch %s, which is never moved; name another with --branch", dir, name)
	tip, err = source.Run(ctx, "rev-parse", "--quiet", "--verify", ref)
	if Exited(err, answeredNo) {
		if _, err := source.Run(ctx, "rev-parse", "--quiet", "--verify", "--symbolic-full-name", name); err == nil || strings.HasPrefix(name, "refs/") {
			return "", fault.New(fault.Invalid, "git would confuse a branch %s with another ref of %s; name another with --branch", name, dir)
		}
		// A branch can be checked out before it has a commit. Giving it one would change what that checkout shows.
		worktrees, err := source.Run(ctx, "worktree", "list", "--porcelain")
		if slices.Contains(strings.Split(worktrees, "\n"), "branch "+ref) {
			return "", taken
		}
		return "", err
	}
	if err != nil {
		return "", err
	}
	if tree, _ := source.Run(ctx, "rev-parse", tip+"^{tree}"); tree != packed.Tree {
		return "", taken
	}
	history, err := source.history(ctx, packed.Base, tip)
	if err == nil && history != packed.History {
		return "", taken
	}
	return tip, err
}

// MakeBranch gives the repository at dir a new branch, from what Branch.Pack wrote, and returns its tip. It adds objects and that
// one ref, and touches nothing else. Repeating it changes nothing.
func (g Git) MakeBranch(ctx context.Context, dir, name string, packed checkpoint.Packed, pack io.Reader) (tip string, err error) {
	if tip, err := g.FindBranch(ctx, dir, name, packed); err != nil || tip != "" {
		return tip, err
	}
	source := g.checkout(dir)
	err = source.pipe(ctx, pack, io.Discard, "index-pack", "--stdin", "--strict")
	if err == nil { // A ref must not lead to an object that the repository lacks.
		_, err = source.Run(ctx, "rev-list", "--objects", "--quiet", packed.Commit+"^{commit}", "--not", "--all")
	}
	if err == nil { // With an empty old value, git refuses a branch that has been made meanwhile.
		_, err = source.Run(ctx, "update-ref", "--no-deref", "-m", "agentsctl: apply", "refs/heads/"+name, packed.Commit, "")
	}
	if err != nil {
		return "", fmt.Errorf("making the branch %s in %s: %w\nFix that, and apply again", name, dir, err)
	}
	return packed.Commit, nil
}
