package git

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
)

// inherited returns the commits that the sandbox's source had when it was copied.
func (b Branch) inherited() []string { return append(Refs{Records: b.Records}.Inherited(), b.Base) }

// ownCommits returns the commits that lead to tip and were made in a copied sandbox, parents first.
func (b Branch) ownCommits(ctx context.Context, s snapshot, tip string) ([]commitObject, error) {
	names, err := s.between(ctx, b.inherited(), []string{tip}, "--reverse")
	if err != nil {
		return nil, err
	}
	return s.readCommits(ctx, names...)
}

// Pack makes the commits of a branch for the repository that the sandbox is a copy of, and writes them as a git pack, which
// MakeBranch takes. It checks them as a push does, and changes neither repository. If there is nothing new, the result is empty.
func (b Branch) Pack(ctx context.Context, push Push, to io.Writer) (packed checkpoint.Packed, c checkpoint.Comparison, err error) {
	err = b.snapshot(ctx, func(s snapshot) error {
		trees, leftOut, err := b.separate(ctx, &s)
		if err != nil {
			return err
		}
		c, err = b.compare(ctx, s)
		if err != nil {
			return err
		}
		c.Uncommitted = leftOut
		tip, err := b.commitOwnWork(ctx, s, push, trees)
		if err == nil && tip == b.Base && len(c.NotShown) > 0 {
			err = refuseToSeparate("the plan's only changes are none that a branch can show, as when they undo uncommitted work:%s", checkpoint.List(c.NotShown))
		}
		if err != nil || tip == b.Base {
			return err
		}
		if c.Diverges, err = b.diverges(ctx, s, tip); err != nil {
			return err
		}
		if err := b.checkPackable(ctx, s, tip); err != nil {
			return err
		}
		packed = checkpoint.Packed{Base: b.Base, Commit: tip, Tree: s.tree}
		packed.History, err = s.history(ctx, b.Base, tip)
		if err != nil {
			return err
		}
		objects, err := s.feed(ctx, revisions(b.inherited(), []string{tip}), "rev-list", "--objects", "--no-object-names", "--ignore-missing", "--stdin")
		if err != nil {
			return err
		}
		return s.stream(ctx, strings.TrimPrefix(objects+"\n", "\n"), to, "pack-objects", "--quiet", "--stdout")
	})
	return packed, c, err
}

// diverges reports whether the source's commits that lead to tip are other than those which lead to the base.
func (b Branch) diverges(ctx context.Context, s snapshot, tip string) (bool, error) {
	if onBase, err := s.contains(ctx, tip, b.Base); err != nil || !onBase {
		return true, err
	}
	all, err := s.between(ctx, []string{b.Base}, []string{tip})
	if err != nil {
		return false, err
	}
	own, err := s.between(ctx, b.inherited(), []string{tip})
	return len(own) != len(all), err
}

// commitOwnWork returns the tip of the branch. Signing comes first, since it tells the agent's commits by the names that they had.
func (b Branch) commitOwnWork(ctx context.Context, s snapshot, push Push, trees map[string]string) (string, error) {
	known, err := readSignatures(b.Records)
	if err != nil {
		return "", err
	}
	signing := signer{snapshot: s, branch: b, known: known, published: b.inherited()}
	copies, err := signing.sign(ctx, s.head)
	if err != nil {
		return "", err
	}
	head := cmp.Or(copies[s.head], s.head)
	commits, err := b.ownCommits(ctx, s, head)
	if err != nil {
		return "", err
	}
	copies, err = signing.recommit(ctx, commits, trees)
	if err != nil {
		return "", err
	}
	return s.commit(ctx, push, cmp.Or(copies[head], head))
}

func (b Branch) checkPackable(ctx context.Context, s snapshot, tip string) error {
	commits, err := s.between(ctx, b.inherited(), []string{tip})
	if err != nil {
		return err
	}
	filters, err := s.checkCommits(ctx, "", commits)
	if large := inLFS(filters); err == nil && len(large) > 0 {
		return fault.New(fault.Refused, "these files are in Git LFS, whose content a branch cannot bring to a directory:%s\n"+
			"No branch was made. Apply without --branch, and commit in the source.", checkpoint.List(large))
	}
	return err
}

// history returns a digest of the files and the message of each commit from base to tip. Unlike the commits' names, it is the same
// each time that they are made, whatever their dates and signatures.
func (g Git) history(ctx context.Context, base, tip string) (string, error) {
	names, err := g.between(ctx, []string{base}, []string{tip})
	if err != nil {
		return "", err
	}
	commits, err := g.readCommits(ctx, names...)
	var described []string
	for _, c := range commits {
		described = append(described, c.tree+c.message)
	}
	slices.Sort(described)
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(described, "\x00")))), err
}
