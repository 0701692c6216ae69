package git

import (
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
// only reads the sandbox's, and runs nothing that a step named in its git config.
type Branch struct {
	Git
	Sandbox, Scratch string
	// Records is a directory that lasts as long as the sandbox, and that no rollback touches.
	Records string
	// Base is the commit that was cloned; empty if there was none.
	Base string
	// Exclude holds patterns of untracked paths to leave out.
	Exclude        []string
	IncludeIgnored bool
	// MaxNewFiles is how many the steps may leave uncommitted; zero for any number.
	MaxNewFiles int
}

// Head returns the commit that a repository has checked out; empty if there is none.
func (g Git) Head(ctx context.Context, dir string) (string, error) {
	head, err := g.offline().Run(ctx, "--git-dir", filepath.Join(dir, ".git"), "rev-parse", "--quiet", "--verify", "HEAD^{commit}")
	if Exited(err, answeredNo) {
		return "", nil
	}
	return head, err
}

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
	c.Withheld = s.held.Credentials
	return c, err
}

// Push says where a branch goes.
type Push struct {
	URL, Name, Message string
	At                 time.Time
}

// Push never forces, and repeating it changes nothing. It returns no commit, and pushes
// nothing, if there is nothing new.
func (b Branch) Push(ctx context.Context, push Push) (commit string, c checkpoint.Comparison, err error) {
	err = b.snapshot(ctx, func(s snapshot) error {
		if c, err = b.compare(ctx, s); err != nil {
			return err
		}
		if commit, err = s.commit(ctx, push, s.head); err != nil || commit == b.Base {
			commit = ""
			return err
		}
		commit, err = b.pushCommit(ctx, s, push, commit)
		switch {
		case errors.Is(err, errNotForward):
			return fault.Refusal(conflict, "the branch %s has commits that the sandbox lacks, and is never overwritten; name another with --branch", push.Name)
		case err != nil && !fault.Is(err, fault.Refused):
			return fmt.Errorf("%w\nMend that, and apply again", err)
		}
		return err
	})
	if err != nil {
		return "", c, err
	}
	return commit, c, nil
}

// pushCommit returns the commit that the branch then has.
func (b Branch) pushCommit(ctx context.Context, s snapshot, push Push, commit string) (string, error) {
	s.setRemote(push.URL)
	if err := s.fetch(ctx, ""); err != nil {
		return "", err
	}
	if len(s.origin) == 0 && strings.HasPrefix(push.Name, checkpoint.BranchPrefix) {
		return "", fault.New(fault.Refused, "the repository is empty, so %s would become its default branch; name the branch that should be, as with --branch main", push.Name)
	}
	if tip := s.origin[originRefs+push.Name]; tip != "" {
		// No two signatures are alike, so an earlier try's commit is known by its tree and its parents.
		same, err := s.Run(ctx, "rev-parse", tip+"^{tree}", tip+"^@", commit+"^{tree}", commit+"^@")
		if half := len(same) / 2; err != nil || commit != s.head && same[:half] == same[half+1:] {
			return tip, err
		}
	}
	if err := s.checkPurged(ctx, commit, b.seenInSandbox(ctx, s.baseBranch)); err != nil {
		return "", err
	}
	return commit, s.push(ctx, push.Name, commit)
}
