package git

import (
	"context"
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
// It works through a repository of its own that borrows the sandbox's objects. So the
// sandbox is only read, and nothing that a step wrote in its git config takes effect.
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
	head, err := g.Run(ctx, "--git-dir", filepath.Join(dir, ".git"), "rev-parse", "--quiet", "--verify", "HEAD^{commit}")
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
		if commit, err = s.commit(ctx, push); err != nil || commit == b.Base {
			commit = ""
			return err
		}
		said, err := s.Run(ctx, "push", "--porcelain", "--recurse-submodules=no", "--no-follow-tags", "--no-signed", "--", push.URL, commit+":refs/heads/"+push.Name)
		if strings.Contains(said, "\t[rejected]") {
			return fault.Refusal("conflict", "the branch %s has commits that the sandbox lacks, and is never overwritten; name another with --branch", push.Name)
		}
		if err != nil {
			if _, why, is := strings.Cut(said, "\t[remote rejected] "); is {
				why, _, _ = strings.Cut(why, "\n")
				err = fmt.Errorf("%w %s", err, why)
			}
			return fmt.Errorf("%w\nMend that, and apply again", err)
		}
		return nil
	})
	if err != nil {
		return "", c, err
	}
	return commit, c, nil
}

func (s snapshot) commit(ctx context.Context, push Push) (string, error) {
	before, args := s.base, []string{"commit-tree", "--no-gpg-sign", s.tree}
	if s.head != "" {
		before, args = s.head, append(args, "-p", s.head)
	}
	if tree, err := s.Run(ctx, "rev-parse", before+"^{tree}"); err != nil || tree == s.tree {
		return s.head, err
	}
	date := fmt.Sprintf("@%d +0000", push.At.Unix())
	g := s.with("GIT_AUTHOR_DATE="+date, "GIT_COMMITTER_DATE="+date)
	for _, who := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		if _, err := g.Run(ctx, "-c", "user.useConfigOnly=true", "var", who+"_IDENT"); err != nil {
			g = g.with(who+"_NAME=agentsctl", who+"_EMAIL=agentsctl@localhost")
		}
	}
	return g.feed(ctx, push.Message, args...)
}
