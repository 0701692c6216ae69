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

// Branch treats a sandbox as a series of commits: those that its steps made, and then one commit of
// whatever they left uncommitted.
//
// It works through a scratch repository that borrows the sandbox's objects. So git only reads the sandbox's repository, and runs
// no program that a step named in that repository's config.
type Branch struct {
	Git
	Sandbox, Scratch string
	// Records is a directory that lasts as long as the sandbox, and that no rollback touches.
	Records string
	// Base is the commit that was cloned, or checked out in the source; empty if there was none.
	Base string
	// Copied is set if the sandbox is a copy of a directory.
	Copied *Copied
	// Exclude holds patterns of untracked paths to leave out.
	Exclude        []string
	IncludeIgnored bool
	// MaxNewFiles is how many new files the steps may leave uncommitted. Zero means no limit.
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

// Preview returns how the branch would differ from the base. If patch is not nil, Preview also writes the diff to it.
func (b Branch) Preview(ctx context.Context, patch io.Writer) (c checkpoint.Comparison, err error) {
	err = b.snapshot(ctx, func(s snapshot) error {
		var leftOut []checkpoint.Path
		if b.Copied != nil {
			if _, leftOut, err = b.separate(ctx, &s); err != nil {
				return err
			}
		}
		c, err = b.compare(ctx, s)
		c.Uncommitted = leftOut
		if err != nil || patch == nil {
			return err
		}
		return s.stream(ctx, "", patch, "diff-tree", "-p", "--binary", "--find-renames", "--ignore-submodules=none", s.base, s.tree)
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
	if b.Copied != nil {
		b.Copied.narrow(&c)
	}
	return c, err
}

// Push says where a branch goes.
type Push struct {
	URL, Name, Message string
	At                 time.Time
}

// Push pushes the sandbox's work as a branch. It never forces, and repeating it changes nothing. If there is nothing new, it
// pushes nothing and returns no commit.
func (b Branch) Push(ctx context.Context, push Push) (commit string, c checkpoint.Comparison, err error) {
	err = b.snapshot(ctx, func(s snapshot) error {
		if c, err = b.compare(ctx, s); err != nil {
			return err
		}
		if clean, err := s.hasTreeOf(ctx, s.base); err != nil || clean && s.head == b.Base {
			return err
		}
		commit, err = b.pushWork(ctx, s, push)
		switch {
		case errors.Is(err, errNotForward):
			return fault.Refusal(conflict, "the branch %s has commits that the sandbox lacks, and is never overwritten; name another with --branch", push.Name)
		case err != nil && !fault.Is(err, fault.Refused):
			return fmt.Errorf("%w\nFix that, and apply again", err)
		}
		return err
	})
	if err != nil {
		return "", c, err
	}
	return commit, c, nil
}

// pushWork signs, commits and pushes, and returns the resulting tip of the branch. The sandbox keeps its unsigned commits.
func (b Branch) pushWork(ctx context.Context, s snapshot, push Push) (string, error) {
	s.setRemote(push.URL)
	if err := s.fetch(ctx, ""); err != nil {
		return "", err
	}
	if len(s.origin) == 0 && strings.HasPrefix(push.Name, checkpoint.BranchPrefix) {
		return "", fault.New(fault.Refused, "the repository is empty, so %s would become its default branch; name the branch that should be, as with --branch main", push.Name)
	}
	known, err := readSignatures(b.Records)
	if err != nil {
		return "", err
	}
	signing := signer{snapshot: s, branch: b, known: known, published: b.seenInSandbox(ctx, s.baseBranch), ours: []string{s.origin[originRefs+push.Name]}}
	copies, err := signing.sign(ctx, s.head)
	if err != nil {
		return "", err
	}
	s.head = cmp.Or(copies[s.head], s.head)
	commit, err := s.commit(ctx, push, s.head)
	if err != nil {
		return "", err
	}
	tip, err := b.pushCommit(ctx, s, push, commit)
	if err != nil {
		return "", err
	}
	return tip, known.notePushed(ctx, s.Git, b.Records, tip)
}

// pushCommit pushes commit, unless an earlier attempt pushed an equivalent one. It returns the resulting tip of the branch.
func (b Branch) pushCommit(ctx context.Context, s snapshot, push Push, commit string) (string, error) {
	if tip := s.origin[originRefs+push.Name]; tip != "" {
		// Each signature is different, so an earlier attempt's commit is recognized by its tree and its parents.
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
