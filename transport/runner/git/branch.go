package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
)

// Branch is a cloned sandbox as a line of commits: those that its steps made, then one
// of whatever they left uncommitted.
//
// It works through a repository of its own that borrows the sandbox's objects. So git
// only reads the sandbox's, and nothing that a step wrote in its git config takes effect.
type Branch struct {
	Git
	Sandbox, Scratch string
	// Base is the commit that was cloned; empty if there was none.
	Base string
	// Exclude holds patterns of untracked paths to leave out.
	Exclude        []string
	IncludeIgnored bool
}

// Head returns the commit that a repository has checked out; empty if there is none.
func (g Git) Head(ctx context.Context, dir string) (string, error) {
	head, err := g.offline().Run(ctx, "--git-dir", filepath.Join(dir, ".git"), "rev-parse", "--quiet", "--verify", "HEAD^{commit}")
	if Exited(err, answeredNo) {
		return "", nil
	}
	return head, err
}

// repositoryMode marks a commit of another repository in a tree.
const repositoryMode = "160000"

// Preview returns how the branch would differ from the base, and writes that to patch,
// unless it is nil.
func (b Branch) Preview(ctx context.Context, patch io.Writer) (c checkpoint.Comparison, err error) {
	err = b.snapshot(ctx, func(s snapshot) error {
		if c, err = b.compare(ctx, s); err != nil || patch == nil {
			return err
		}
		return s.stream(ctx, "", patch, "diff-tree", "-p", "--binary", "--no-renames", "--ignore-submodules=none", s.base, s.tree)
	})
	return c, err
}

func (b Branch) compare(ctx context.Context, s snapshot) (c checkpoint.Comparison, err error) {
	listed, err := s.Run(ctx, "diff-tree", "-r", "-z", "--name-status", "--no-renames", "--ignore-submodules=none", s.base, s.tree)
	if err != nil {
		return c, err
	}
	actions := map[string]checkpoint.Action{"A": checkpoint.Added, "D": checkpoint.Removed, "M": checkpoint.Modified, "T": checkpoint.Modified}
	for pair := range slices.Chunk(fields(listed), 2) {
		c.Changes = append(c.Changes, checkpoint.Change{Path: checkpoint.Path(pair[1]), Action: actions[pair[0]]})
	}
	listed, err = s.Run(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	for _, at := range fields(listed) {
		c.Ignored = append(c.Ignored, checkpoint.Path(at))
	}
	return c, err
}

// Push says where a branch goes. The same Push of the same sandbox makes the same commit,
// so repeating one changes nothing.
type Push struct {
	URL, Name, Message string
	At                 time.Time
}

// Push never forces. It returns no commit, and pushes nothing, if there is nothing new.
func (b Branch) Push(ctx context.Context, push Push) (commit string, c checkpoint.Comparison, err error) {
	err = b.snapshot(ctx, func(s snapshot) error {
		if c, err = b.compare(ctx, s); err != nil {
			return err
		}
		if commit, err = s.commit(ctx, push, s.head); err != nil || commit == b.Base {
			commit = ""
			return err
		}
		switch err := s.push(ctx, push, commit); {
		case errors.Is(err, errNotForward):
			return fault.Refusal("conflict", "the branch %s has commits that the sandbox lacks, and is never overwritten; name another with --branch", push.Name)
		case err != nil:
			return fmt.Errorf("%w\nMend that, and apply again", err)
		}
		return nil
	})
	if err != nil {
		return "", c, err
	}
	return commit, c, nil
}

var errNotForward = errors.New("the remote's branch has commits that the push lacks")

func (s snapshot) push(ctx context.Context, push Push, commit string) error {
	said, err := s.online.Run(ctx, "push", "--porcelain", "--recurse-submodules=no", "--no-follow-tags", "--no-signed", "--", push.URL, commit+":refs/heads/"+push.Name)
	if strings.Contains(said, "\t[rejected]") {
		return errNotForward
	}
	if _, why, is := strings.Cut(said, "\t[remote rejected] "); is && err != nil {
		why, _, _ = strings.Cut(why, "\n")
		return fmt.Errorf("%w %s", err, why)
	}
	return err
}

// commit returns a commit of the snapshot's tree that contains parents, of which any may
// be empty. It makes none if one of them will do.
func (s snapshot) commit(ctx context.Context, push Push, parents ...string) (string, error) {
	parents, err := s.independent(ctx, parents)
	if err != nil {
		return "", err
	}
	if len(parents) < 2 {
		only := cmp.Or(parents...)
		if tree, err := s.Run(ctx, "rev-parse", cmp.Or(only, s.base)+"^{tree}"); err != nil || tree == s.tree {
			return only, err
		}
	}
	return s.commitTree(ctx, s.tree, push.Message, push.At, parents...)
}

// independent leaves out each commit that another contains, and keeps the order.
func (g Git) independent(ctx context.Context, commits []string) (kept []string, err error) {
	for _, commit := range commits {
		if commit != "" && !slices.Contains(kept, commit) {
			kept = append(kept, commit)
		}
	}
	if len(kept) < 2 {
		return kept, nil
	}
	tips, err := g.Run(ctx, append([]string{"merge-base", "--independent"}, kept...)...)
	return slices.DeleteFunc(kept, func(commit string) bool { return !strings.Contains(tips, commit) }), err
}

func (g Git) commitTree(ctx context.Context, tree, message string, at time.Time, parents ...string) (string, error) {
	args := []string{"commit-tree", "--no-gpg-sign", tree}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	date := fmt.Sprintf("@%d +0000", at.Unix())
	g = g.with("GIT_AUTHOR_DATE="+date, "GIT_COMMITTER_DATE="+date)
	for _, who := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		if _, err := g.Run(ctx, "-c", "user.useConfigOnly=true", "var", who+"_IDENT"); err != nil {
			g = g.with(who+"_NAME=agentsctl", who+"_EMAIL=agentsctl@localhost")
		}
	}
	return g.feed(ctx, message, args...)
}
