package git

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
)

// setRemote sets the remote's URL, and names the remote origin. With a name, `includeIf` settings for its URL
// apply, and git-lfs can find it.
func (s *snapshot) setRemote(url string) {
	s.url, s.online = url, s.online.configured("remote.origin.url="+url)
}

// fetch brings the remote's branches into the scratch repository. An empty base means the remote's default branch.
func (s *snapshot) fetch(ctx context.Context, base string) (err error) {
	s.baseBranch = base
	// Show git only the sandbox's origin/* refs, which are enough to tell what it has. A broken ref of the
	// agent's would fail the fetch.
	online := s.online.configured("core.alternateRefsPrefixes=" + originRefs)
	if _, err := online.Run(ctx, "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc", "--", s.url, "+refs/heads/*:"+originRefs+"*"); err != nil {
		return err
	}
	s.origin, err = s.tips(ctx)
	if err != nil || base != "" {
		return err
	}
	listed, err := online.Run(ctx, "ls-remote", "--symref", "--", s.url, "HEAD")
	if rest, ok := strings.CutPrefix(listed, "ref: refs/heads/"); ok {
		s.baseBranch, _, _ = strings.Cut(rest, "\t")
	}
	return err
}

// baseTip is empty if the remote has no base branch.
func (s snapshot) baseTip() string { return s.origin[originRefs+s.baseBranch] }

// forkPoint returns the newest commit of the base branch that the sandbox contains, or "" if there is none.
func (s snapshot) forkPoint(ctx context.Context) string {
	if s.baseTip() == "" {
		return ""
	}
	commit, _ := s.Run(ctx, "merge-base", s.head, s.baseTip())
	return commit
}

// seenInSandbox returns every tip of a remote branch that the sandbox's own git has seen.
func (b Branch) seenInSandbox(ctx context.Context, branch string) (seen []string) {
	// The ref may be missing, and a clone begins no log for it.
	now, _ := b.own().Run(ctx, "rev-parse", "--quiet", "--verify", originRefs+branch)
	log, _ := os.ReadFile(filepath.Join(b.Sandbox, ".git", "logs", originRefs, branch))
	for line := range strings.Lines(string(log)) {
		seen = withNew(seen, strings.Fields(line)...)
	}
	return withNew(seen, now)
}

// dropped returns the newest commit in head's history that a force-push has removed from a branch: one that is reachable from
// seen, the branch's earlier tips, but not from tips. It returns "" if there is none.
func (g Git) dropped(ctx context.Context, head string, seen []string, tips ...string) (string, error) {
	gone, err := g.between(ctx, tips, seen)
	if err != nil || len(gone) == 0 {
		return "", err
	}
	own, err := g.between(ctx, tips, []string{head})
	if n := slices.IndexFunc(own, func(commit string) bool { return slices.Contains(gone, commit) }); n >= 0 {
		return own[n], err
	}
	return "", err
}

// purged is like dropped, for the base branch. A pull request would bring such a commit back, with whatever it was removed for.
func (s snapshot) purged(ctx context.Context, head string, seen []string) (string, error) {
	if s.baseTip() == "" {
		return "", nil
	}
	return s.dropped(ctx, head, seen, s.baseTip())
}

func (s snapshot) checkPurged(ctx context.Context, head string, seen []string) error {
	commit, err := s.purged(ctx, head, seen)
	if commit == "" {
		return err
	}
	return fault.Refusal(checkpoint.UnfitToPush, "the work is built on commit %.12s, which a force-push has removed from %s, and which is never pushed again.\n"+
		"In %s, with origin/%[2]s up to date, move the work off it: git rebase --autostash --onto origin/%[2]s %.12[1]s", commit, s.baseBranch, s.Dir)
}
