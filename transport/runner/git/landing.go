package git

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/transport/runner/disk"
)

// noteFile is in .git, so that a rollback restores it together with the state that it describes.
const noteFile = "agentsctl-sync"

// note records the last time that other people's commits were brought in.
type note struct {
	// Call identifies the Sync that brought them in, so that a repeat of that Sync gives the same answer.
	Call string `json:"call,omitempty"`
	// From and To are set while the work tree is between those two commits.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Replacement is the tip of a rewritten branch, which was adopted in place of the pushed commit Replaced.
	Replaced    string `json:"replaced,omitempty"`
	Replacement string `json:"replacement,omitempty"`
}

// sound validates the note, since an agent can write to it too.
func (n note) sound() bool {
	return (n.To == "" || isName(n.To)) && (n.Replaced == "" || isName(n.Replacement))
}

func (y *syncer) call() string { return fmt.Sprint(y.Intent, y.At.UnixNano(), y.FetchOnly) }

// taking is the note for a move that brings in other people's commits.
func (y *syncer) taking() note {
	n := y.note
	n.Call = y.call()
	return n
}

func (y *syncer) record(n note) error {
	text, err := json.Marshal(n)
	if err != nil {
		return err
	}
	y.note = n
	return y.dir.write(noteFile, string(text))
}

// store gives the sandbox the objects of commits that so far only the scratch has.
func (y *syncer) store(ctx context.Context, commits ...string) error {
	if len(commits) == 0 {
		return nil
	}
	if y.head != "" {
		commits = append(commits, "^"+y.head)
	}
	out := filepath.Join(y.branch.Scratch, "pack")
	names, err := y.feed(ctx, strings.Join(commits, "\n")+"\n", "pack-objects", "--quiet", "--revs", "--local", "--non-empty", "--delta-base-offset", out)
	for _, name := range strings.Fields(names) {
		for _, suffix := range []string{".pack", ".idx"} { // Git sees a pack once it has an index.
			if err == nil {
				err = y.dir.copyIn("objects/pack/pack-"+name+suffix, out+"-"+name+suffix)
			}
		}
	}
	return err
}

// settle puts the sandbox on its branch at commit, which must have the tree of the snapshot's index. If a crash interrupts these
// writes at any point, the next snapshot still has the same tree.
func (y *syncer) settle(ctx context.Context, commit string) error {
	if commit == "" {
		return nil
	}
	if commit != y.head {
		if err := y.store(ctx, commit); err != nil {
			return err
		}
	}
	if err := y.dir.copyIn("index", filepath.Join(y.branch.Scratch, "index")); err != nil {
		return err
	}
	if err := y.dir.moveBranch(y.Name, y.checkedOut(), commit, y.At); err != nil {
		return err
	}
	if err := y.dir.write("HEAD", "ref: refs/heads/"+y.Name); err != nil {
		return err
	}
	y.head, y.unsignedHead, y.merged = commit, "", nil
	return y.dir.endOperation()
}

// take moves a settled sandbox to another commit, including its work tree. It writes the note first. Otherwise a repeat would
// mistake a half-updated work tree for new work.
func (y *syncer) take(ctx context.Context, commit string, n note) error {
	if err := y.checkInTheWay(ctx, commit); err != nil {
		return err
	}
	if err := y.checkOut(ctx, y.tree, commit, "--dry-run"); Exited(err, gaveUp) {
		return y.errInTheWay(err.Error())
	} else if err != nil {
		return err
	}
	if err := y.store(ctx, commit); err != nil {
		return err
	}
	n.From, n.To = y.checkedOut(), commit
	if err := y.record(n); err != nil {
		return err
	}
	return y.arrive(ctx, y.tree)
}

// checkInTheWay refuses to overwrite an untracked file. Git would do that silently if it ignores the file.
func (y *syncer) checkInTheWay(ctx context.Context, commit string) error {
	added, err := y.changes(ctx, "", "diff-tree", "--diff-filter=A", y.tree, commit)
	if err != nil {
		return err
	}
	var taken []string
	for _, c := range added {
		for at := c.path; at != "."; at = path.Dir(at) {
			info, err := os.Lstat(filepath.Join(y.Dir, at))
			if err == nil && (at == c.path && y.blobOf(at) != c.object || at != c.path && !info.IsDir()) {
				taken = append(taken, at)
			}
		}
	}
	if len(taken) == 0 {
		return nil
	}
	listed, err := y.with(literalPaths).Run(ctx, append([]string{"ls-files", "-z", "--others", "--"}, taken...)...)
	if err != nil || listed == "" {
		return err
	}
	return y.errInTheWay(checkpoint.List(sortedPaths(listed)))
}

func (y *syncer) errInTheWay(which string) error {
	return fault.Refusal(conflict, "commits on the branch %s would overwrite files that are left out of it, so nothing was pushed: %s\nMove those away.", y.Name, which)
}

func (y *syncer) checkOut(ctx context.Context, from, to string, options ...string) error {
	paths, err := y.differing(ctx, from, to, "--diff-filter=d")
	if err != nil {
		return err
	}
	g, cannot, err := y.smudging(ctx, paths, to)
	if err != nil {
		return err
	}
	if len(cannot) > 0 {
		return errToMerge(y.Name, "has changes to files that only a filter in the workspace's own git config can check out", cannot)
	}
	_, err = g.Run(ctx, slices.Concat([]string{"read-tree", "-m", "-u", "--no-recurse-submodules", "--no-sparse-checkout"}, options, []string{from, to})...)
	return err
}

// arrive finishes the move that the note describes. tree is the tree that the index holds.
func (y *syncer) arrive(ctx context.Context, tree string) error {
	n := y.note
	y.rewrote = true
	err := y.checkOut(ctx, tree, n.To)
	if err == nil {
		y.tree, err = y.Run(ctx, "rev-parse", n.To+"^{tree}")
	}
	if err != nil {
		return err
	}
	if err := disk.SyncAll(y.Dir); err != nil {
		return err
	}
	if err := y.settle(ctx, n.To); err != nil {
		return err
	}
	n.From, n.To = "", ""
	return y.record(n)
}

// resume reads the note and finishes an interrupted move, unless somebody has since edited the files that the move changes.
func (y *syncer) resume(ctx context.Context) error {
	if json.Unmarshal([]byte(y.dir.text(noteFile)), &y.note) != nil || !y.note.sound() {
		y.note = note{}
	}
	n := y.note
	if n.To == "" {
		return nil
	}
	if y.head == n.From && y.has(ctx, n.To) {
		tree, undisturbed, err := y.halfWay(ctx, cmp.Or(n.From, y.base), n.To)
		if err != nil {
			return err
		}
		if undisturbed {
			return y.arrive(ctx, tree)
		}
	}
	arrived, err := y.contains(ctx, y.head, n.To)
	if err != nil {
		return err
	}
	n.From, n.To = "", ""
	if !arrived {
		n = note{}
	}
	return y.record(n)
}

// halfWay returns the tree of the sandbox's index, updated with the current content of the files that a move changes. undisturbed
// says that only the interrupted move has changed those files.
func (y *syncer) halfWay(ctx context.Context, from, to string) (tree string, undisturbed bool, err error) {
	moving, err := y.differing(ctx, from, to)
	if err != nil {
		return "", false, err
	}
	var all, present strings.Builder
	owners := map[string]string{".": "."}
	for _, at := range moving {
		all.WriteString(string(at) + "\x00")
		if info, err := os.Lstat(filepath.Join(y.Dir, string(at))); err == nil && !info.IsDir() && ownerOf(y.Dir, path.Dir(string(at)), owners) != "" {
			present.WriteString(string(at) + "\x00")
		}
	}
	if err := y.branch.adoptIndex(ctx, &y.snapshot); err != nil {
		return "", false, err
	}
	if _, err := y.feed(ctx, all.String(), "update-index", "--force-remove", "-z", "--stdin"); err != nil {
		return "", false, err
	}
	cleaning := y.Git
	if y.hasLFS(ctx) {
		cleaning = withLFS(cleaning)
	}
	if _, err := cleaning.feed(ctx, present.String(), "update-index", "--add", "--replace", "-z", "--stdin"); err != nil {
		return "", false, err
	}
	if tree, err = y.Run(ctx, "write-tree"); err != nil {
		return "", false, err
	}
	undisturbed, err = y.isBetween(ctx, from, tree, to)
	return tree, undisturbed, err
}

// isBetween reports whether each file in tree has its content in from, its content in to, or a partly written
// prefix of the latter.
func (y *syncer) isBetween(ctx context.Context, from, tree, to string) (bool, error) {
	notOld, err := y.differing(ctx, from, tree, "--diff-filter=d")
	if err != nil {
		return false, err
	}
	notNew, err := y.differing(ctx, to, tree, "--diff-filter=d")
	if err != nil {
		return false, err
	}
	torn := func(at checkpoint.Path) bool {
		var part, whole strings.Builder
		return y.stream(ctx, "", &part, "cat-file", "blob", tree+":"+string(at)) == nil &&
			y.stream(ctx, "", &whole, "cat-file", "blob", to+":"+string(at)) == nil && strings.HasPrefix(whole.String(), part.String())
	}
	return !slices.ContainsFunc(notOld, func(at checkpoint.Path) bool { return among(notNew, at) && !torn(at) }), ctx.Err()
}
