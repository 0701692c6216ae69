package git

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/transport/runner/disk"
)

// Sync says which branch a clone is kept in step with.
type Sync struct {
	Push
	// Pushed is the commit that the last push left there; empty if there was none.
	Pushed string
	// FetchOnly pushes nothing, and changes the work tree only to bring in other people's commits.
	FetchOnly bool
	// Intent, with At, tells a repeat from the next Sync.
	Intent uint64
}

const (
	// conflict is the reason of a refusal that a merge in the sandbox would mend.
	conflict = "conflict"
	// pushTries bounds the race with somebody who pushes between our fetch and our push.
	pushTries = 3
)

// syncer is one try at a Sync. It works out each commit in the scratch, lands it in the
// sandbox, and only then pushes: so a repeat finds it there, and makes no other.
type syncer struct {
	snapshot
	Sync
	branch Branch
	dir    gitDir
	note   note
	// origin holds the remote's branches, and remote the tip of ours; empty if it has none.
	origin map[string]string
	remote string
}

// Sync never forces, and leaves the remote's branches in the sandbox as origin/*.
func (b Branch) Sync(ctx context.Context, sync Sync) (synced checkpoint.Synced, err error) {
	dir, err := openGitDir(b.Sandbox)
	if err != nil {
		return synced, err
	}
	defer func() { err = errors.Join(err, dir.Close(), disk.RemoveAll(b.Scratch)) }()
	for range pushTries {
		y := &syncer{Sync: sync, branch: b, dir: dir}
		if synced, err = y.try(ctx); !errors.Is(err, errNotForward) {
			return synced, err
		}
	}
	return synced, fmt.Errorf("the branch %s gained commits during each of %d tries to push it; try again when it is quiet", sync.Name, pushTries)
}

func (y *syncer) try(ctx context.Context) (synced checkpoint.Synced, err error) {
	if y.snapshot, err = y.branch.open(ctx); err != nil {
		return synced, err
	}
	if err := y.resume(ctx); err != nil {
		return synced, err
	}
	if err := y.fetch(ctx); err != nil {
		return synced, err
	}
	if y.FetchOnly {
		synced.Behind, err = y.catchUp(ctx)
	} else {
		synced.Commit, err = y.deliver(ctx)
	}
	synced.Taken = y.note.Call == y.call()
	return synced, err
}

func (y *syncer) fetch(ctx context.Context) error {
	// Of the sandbox's refs, git needs only these to tell what it has. One of the agent's that is broken would fail the fetch.
	online := y.online
	online.Flags = append(slices.Clone(online.Flags), "-c", "core.alternateRefsPrefixes="+originRefs)
	_, err := online.Run(ctx, "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc", "--", y.URL, "+refs/heads/*:"+originRefs+"*")
	if err != nil {
		return err
	}
	if y.origin, err = y.tips(ctx); err != nil {
		return err
	}
	y.remote = y.origin[originRefs+y.Name]
	known, err := y.branch.own().tips(ctx)
	if err == nil && maps.Equal(known, y.origin) {
		return nil
	}
	if err := y.store(ctx, slices.Collect(maps.Values(y.origin))...); err != nil {
		return err
	}
	return y.dir.setOrigin(y.origin)
}

// catchUp reports whether the remote has commits that could not be brought in.
func (y *syncer) catchUp(ctx context.Context) (behind bool, err error) {
	if y.remote == "" || y.remote == y.lastShared() {
		return false, nil
	}
	if has, err := y.contains(ctx, y.head, y.remote); err != nil || has {
		return false, err
	}
	if err := y.gather(ctx); err != nil {
		return true, ctx.Err() // The round may mend it, and the push will name what it does not.
	}
	if err = y.join(ctx); fault.Is(err, fault.Refused) {
		return true, nil
	}
	return false, err
}

func (y *syncer) deliver(ctx context.Context) (commit string, err error) {
	if err := y.gather(ctx); err != nil {
		return "", err
	}
	if err := y.join(ctx); err != nil {
		return "", err
	}
	if y.head == y.remote {
		return y.head, nil
	}
	if y.remote == "" {
		if old, err := y.contains(ctx, y.branch.Base, y.head); err != nil || old {
			return "", err
		}
	}
	if err := y.push(ctx, y.Push, y.head); err != nil {
		return "", err
	}
	y.origin[originRefs+y.Name] = y.head
	return y.head, y.dir.setOrigin(y.origin)
}

// lastShared is the commit at which the sandbox and the remote's branch last agreed.
func (y *syncer) lastShared() string {
	if y.Pushed != "" && y.note.Replaced == y.Pushed {
		return y.note.Replacement
	}
	return y.Pushed
}

// gather sets the snapshot's tree, if the work is fit for a commit.
func (y *syncer) gather(ctx context.Context) (err error) {
	heads := y.merging(ctx)
	if y.head != "" {
		heads = append(heads, y.head)
	}
	if y.shared, err = y.footings(ctx, heads); err != nil {
		return err
	}
	if err := y.branch.capture(ctx, &y.snapshot); err != nil {
		return err
	}
	if err := y.keepBumps(ctx); err != nil {
		return err
	}
	return y.checkFinished(ctx)
}

// join commits the work, and leaves the sandbox at a commit that contains the remote's.
func (y *syncer) join(ctx context.Context) error {
	last := y.lastShared()
	intact, err := y.contains(ctx, y.remote, last)
	if err != nil {
		return err
	}
	parents := append([]string{y.head}, y.merging(ctx)...)
	if intact {
		// What was pushed and since undone in the sandbox is so undone on the branch, and no merge brings it back.
		parents = append(parents, last)
	}
	work, err := y.commit(ctx, y.Push, parents...)
	if err != nil {
		return err
	}
	// This stands even if the merge fails, so that an agent can make that from a clean work tree.
	if err := y.settle(ctx, work); err != nil || y.remote == "" {
		return err
	}
	switch has, err := y.contains(ctx, work, y.remote); {
	case err != nil || has:
		return err
	case last != "" && !intact:
		return y.followRewrite(ctx, last)
	}
	merged, err := y.merge(ctx)
	if err != nil {
		return err
	}
	return y.take(ctx, merged, y.note)
}

// followRewrite takes the remote's branch as it is, before a round, if no work is lost by that.
func (y *syncer) followRewrite(ctx context.Context, last string) error {
	if tree, _ := y.Run(ctx, "rev-parse", "--quiet", "--verify", last+"^{tree}"); y.FetchOnly && tree == y.tree {
		return y.take(ctx, y.remote, note{Replaced: y.Pushed, Replacement: y.remote})
	}
	paths, err := y.differing(ctx, y.tree, y.remote)
	if err != nil {
		return err
	}
	return y.refuse("was rewritten, and no longer has the commit that was last pushed", paths)
}

func (y *syncer) refuse(why string, paths []checkpoint.Path) error {
	if len(paths) > 0 {
		why += ":" + checkpoint.List(paths)
	} else {
		why += "."
	}
	return fault.Refusal(conflict, "the branch %s %s\nNothing was pushed, and the work is kept; origin/%[1]s has to be merged into it.", y.Name, why)
}

// merge returns a commit that contains the sandbox's and the remote's.
func (y *syncer) merge(ctx context.Context) (string, error) {
	if y.head == "" {
		return y.remote, nil
	}
	bases, err := y.Run(ctx, "merge-base", "--all", y.head, y.remote)
	switch {
	case Exited(err, answeredNo):
		return "", y.refuse("has no commit in common with the work", nil)
	case err != nil || bases == y.head:
		return y.remote, err
	}
	// Before 2.38, git cannot merge without a work tree. An empty one does: it writes only what changes.
	aside := y.with("GIT_INDEX_FILE=" + filepath.Join(y.branch.Scratch, "merge-index"))
	aside.Dir = filepath.Join(y.branch.Scratch, "merge")
	aside.Flags = slices.Concat(aside.Flags, []string{"--work-tree", aside.Dir})
	if err := os.Mkdir(aside.Dir, 0o700); err != nil {
		return "", err
	}
	if _, err := aside.Run(ctx, "read-tree", y.head); err != nil {
		return "", err
	}
	_, err = aside.with(skipLFS).Run(ctx, slices.Concat([]string{"merge-recursive"}, strings.Fields(bases), []string{"--", y.head, y.remote})...)
	if Exited(err, answeredNo) {
		listed, _ := aside.Run(ctx, "diff-files", "-z", "--name-only", "--diff-filter=U")
		return "", y.refuse("has other people's commits, which conflict with the work", sortedPaths(listed))
	}
	if err != nil {
		return "", err
	}
	tree, err := aside.Run(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	return y.commitTree(ctx, tree, "Merge origin/"+y.Name+"\n", y.At, y.head, y.remote)
}
