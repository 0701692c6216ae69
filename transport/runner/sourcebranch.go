package runner

import (
	"context"
	"io"
	"slices"
	"strings"

	record "agentsctl/domain/checkpoint"
	"agentsctl/domain/work"
	"agentsctl/transport/checkpoint"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/git"
)

// Pack asks for the commits of a branch, for a repository on another machine.
type Pack struct {
	work.Push
	Abortable
	Env Environment
}

// Packed answers Pack. Its Patch names the git pack, which is read as a patch is.
type Packed struct {
	Compared
	Commits record.Packed
}

// Pack makes the commits of a branch, and changes nothing.
func (c *Client) Pack(ctx context.Context, pack Pack) (Packed, error) {
	return abortable[Packed](ctx, c, "Pack", &pack, &pack.Abortable)
}

// Pack implements Client.Pack.
func (s *Service) Pack(pack Pack, reply *Reply[Packed]) error {
	ctx, end := s.abortable(pack.Abortable)
	defer end()
	return reply.set(withWorkspace(s, pack.Workspace, func(w *workspace) (packed Packed, err error) {
		packed.Compared, err = s.patches.spool(w.Scratch(), true, func(to io.Writer) (c record.Comparison, err error) {
			packed.Commits, c, err = s.pack(ctx, w, pack.Push, pack.Env, to)
			return c, err
		})
		return packed, err
	}))
}

func (s *Service) pack(ctx context.Context, w *workspace, push work.Push, env Environment, to io.Writer) (record.Packed, record.Comparison, error) {
	delivery := Delivery{Delivery: push.Delivery, Env: env}
	branch, err := s.toUnprotectedBranch(ctx, w, delivery)
	if err != nil {
		return record.Packed{}, record.Comparison{}, err
	}
	packed, c, err := branch.Pack(ctx, git.Push{Message: push.Message, At: push.At}, to)
	c.Refs = s.undelivered(ctx, w, delivery)
	return packed, c, err
}

// branchInSource makes a branch in the repository that the sandbox is a copy of. It returns no commit if there is nothing new.
func (s *Service) branchInSource(ctx context.Context, w *workspace, push work.Push, env Environment) (commit string, c record.Comparison, err error) {
	pack, err := disk.OpenUnlinked(w.Scratch())
	if err != nil {
		return "", c, err
	}
	defer pack.Close()
	packed, c, err := s.pack(ctx, w, push, env, pack)
	if err != nil || packed.Commit == "" {
		return "", c, err
	}
	if _, err := pack.Seek(0, io.SeekStart); err != nil {
		return "", c, err
	}
	commit, err = git.Git{Env: s.environ(env)}.MakeBranch(ctx, disk.ExpandHome(push.Dir), push.Branch, packed, pack)
	return commit, c, err
}

// copied tells the steps' work in a sandbox from what it was copied with.
func (s *Service) copied(ctx context.Context, w *workspace, d Delivery) (c *git.Copied, err error) {
	originals := checkpoint.Originals{Workspace: w.Workspace, Baseline: d.Baseline, Source: disk.ExpandHome(d.Dir)}
	c = &git.Copied{Submodules: d.Submodules, Write: originals.Write}
	c.Changes, c.Renamed, err = originals.Changes(ctx)
	if err == nil {
		c.Bumps, err = s.bumps(ctx, w, d, c.Changes)
	}
	if err == nil {
		c.Altered = s.altered(w, c.Changes)
	}
	return c, err
}

// altered returns the files that were changed or removed, but for those that git ignores.
func (s *Service) altered(w *workspace, changes []record.Change) (paths []record.Path) {
	for _, change := range changes {
		if change.Action != record.Added && !strings.HasSuffix(string(change.Path), "/") {
			paths = append(paths, change.Path)
		}
	}
	ignored := s.outputsOf(w).Ignored(paths)
	return slices.DeleteFunc(paths, func(at record.Path) bool {
		_, found := slices.BinarySearch(ignored, at)
		return found
	})
}
