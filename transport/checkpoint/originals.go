package checkpoint

import (
	"context"
	"errors"
	"os"
	"path"

	record "agentsctl/domain/checkpoint"
	"agentsctl/transport/runner/disk"
)

// Originals reads what a workspace began with.
type Originals struct {
	Workspace
	Baseline string
	// Source, if it is set, is the directory that the workspace is a copy of. With checkpoints off the store has only hashes, and
	// a file is taken from the workspace or from the source, if one of them still has it.
	Source string
}

// Changes returns what has changed since, outside any .git. renamed maps the new path of each renamed file to its old one.
func (o Originals) Changes(ctx context.Context) (changes []record.Change, renamed map[string]string, err error) {
	renamed = map[string]string{}
	err = o.Store.use(func() error {
		d, err := o.delta(ctx, record.Span{From: o.Baseline})
		d = d.without("", func(_ string, d *delta) bool { return isGit(d.name) })
		changes = d.changes()
		for to, r := range (patcher{store: o.Store, oldDir: o.Source, newDir: o.Dir}).renames(d.leaves()) {
			renamed[to] = r.from.at
		}
		return err
	})
	return changes, renamed, err
}

// Write puts into dir, which it makes, the files and links that were at some paths. It returns the paths that it wrote, and those
// of which it cannot tell what was there.
func (o Originals) Write(dir string, paths []string) (written []string, unknown []record.Path, err error) {
	if err := errors.Join(o.resolve(&o.Baseline), os.MkdirAll(dir, ownerAll)); err != nil {
		return nil, nil, err
	}
	excluded := parsePatterns(o.Policy.Exclude)
	err = withRoot(dir, func(root *os.Root) error {
		return o.Store.use(func() error {
			tree, err := o.Store.open(o.Baseline)
			if err != nil {
				return err
			}
			for _, at := range paths {
				n, err := tree.find(at)
				if err != nil {
					return err
				}
				if n.kind == absent && excluded.cover(at) {
					unknown = append(unknown, record.Path(at))
				}
				if n.kind != file && n.kind != symlink {
					continue
				}
				switch err := o.write(root, at, n.entry); {
				case errors.Is(err, errNotKept):
					unknown = append(unknown, record.Path(at))
				case err != nil:
					return err
				default:
					written = append(written, at)
				}
			}
			return nil
		})
	})
	return written, unknown, err
}

// cover reports whether the patterns match a file, or a directory above it.
func (rules patterns) cover(at string) bool {
	for isDir := false; at != topName && at != "/"; at, isDir = path.Dir(at), true {
		if rules.match(at, isDir) {
			return true
		}
	}
	return false
}

func (o Originals) write(root *os.Root, at string, e entry) error {
	if err := root.MkdirAll(path.Dir(at), ownerAll); err != nil {
		return err
	}
	if e.kind == symlink {
		return disk.MakeLink(root, at, e.target)
	}
	mode := fileMode(e.mode&ownerAll | 0o600)
	if !o.Store.holds(e) {
		for _, dir := range []string{o.Dir, o.Source} {
			if content, err := (patcher{store: o.Store}).content(dir, at, e); err == nil {
				return root.WriteFile(at, content, mode)
			}
		}
		return errNotKept
	}
	out, err := root.OpenFile(at, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	return errors.Join(o.Store.copyContent(out, e), out.Close())
}
