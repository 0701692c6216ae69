package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	record "agentsctl/domain/checkpoint"
	"agentsctl/transport/checkpoint/lines"
)

// merger settles the conflicts of files that both the source and the sandbox have changed. It only changes the delta: a merged
// path then leads from what the source has to the merged file. So the trees that are staged, the journal and the rewrite know
// nothing of merges, and an apply that is repeated writes the same bytes.
type merger struct {
	// patcher reads the source's files from oldDir, and the sandbox's from newDir.
	patcher
	// keep is given the content of each merged file.
	keep objectSink
}

func (w Workspace) merger(delivery Delivery, keep objectSink) merger {
	return merger{patcher{store: w.Store, oldDir: delivery.Source, newDir: w.Dir}, keep}
}

// merge is for a surveyed delta. It returns the paths to which it gave a merged file that the source lacks.
func (m merger) merge(ctx context.Context, d *delta) (merged []record.Path, err error) {
	d.walk("", func(at string, d *delta) bool {
		if err != nil || !d.conflict || d.old.kind != file || d.new.kind != file || d.found.kind != file {
			return d.entered
		}
		result, ok, failure := m.file(at, d)
		err = cmp.Or(failure, ctx.Err())
		if ok {
			d.inSandbox = d.new
			d.old, d.new = d.found, result
			d.conflict, d.due = false, !result.matches(d.found)
		}
		if d.due {
			merged = append(merged, record.Path(at))
		}
		return false
	})
	return merged, err
}

func (m merger) file(at string, d *delta) (merged entry, ok bool, err error) {
	mode, ok := lines.MergeWhole(d.old.mode, d.new.mode, d.found.mode)
	if !ok {
		return merged, false, nil
	}
	merged = d.new
	switch content, whole := lines.MergeWhole(d.old.hash, d.new.hash, d.found.hash); {
	case !whole:
		merged, ok, err = m.text(at, d)
	case content == d.found.hash:
		merged = d.found
	}
	merged.mode = mode
	return merged, ok, err
}

func (m merger) text(at string, d *delta) (merged entry, ok bool, err error) {
	// With checkpoints off, the store has only the hash of what both sides began with.
	if max(d.old.size, d.new.size, d.found.size) > lines.MaxSize || !m.store.holds(d.old) {
		return merged, false, nil
	}
	var texts [3][]byte
	for i, version := range []struct {
		dir string
		entry
	}{{"", d.old}, {m.newDir, d.new}, {m.oldDir, d.found}} {
		texts[i], err = m.content(version.dir, at, version.entry)
		if errors.Is(err, errDamaged) {
			return merged, false, err
		}
		if err != nil || lines.IsBinary(texts[i]) {
			return merged, false, nil //nolint:nilerr // The file has changed again since it was hashed, and so stays a conflict.
		}
	}
	text, ok := lines.Merge(texts[0], texts[1], texts[2])
	if !ok {
		return merged, false, nil
	}
	merged = d.new
	merged.size, merged.hash, err = m.keep.digest(bytes.NewReader(text))
	if m.unstored != nil {
		m.unstored[merged.hash] = text
	}
	return merged, err == nil, err
}

// ToMerge stores the part of a staged TreeChange that has the conflicting files which a merge might settle. A store that has only
// listings must get the content of those two trees, and stage the change again. The result is empty if there are no such files.
func (w Workspace) ToMerge(staged record.TreeChange, conflicts []record.Path) (part record.TreeChange, err error) {
	if len(conflicts) == 0 {
		return part, nil
	}
	conflicting := map[string]bool{}
	for _, at := range conflicts {
		conflicting[string(at)] = true
	}
	err = w.storing(func(b *batch) error {
		d, err := w.Store.compareTrees(staged.From, staged.To)
		d = d.without("", func(at string, d *delta) bool {
			if d.old.kind == directory && d.new.kind == directory {
				d.new.mode = d.old.mode
				return len(d.children) == 0
			}
			return !conflicting[at] || d.old.kind != file || d.new.kind != file || max(d.old.size, d.new.size) > lines.MaxSize
		})
		if err != nil || d == nil {
			return err
		}
		_, part, err = b.sides(d)
		return err
	})
	return part, err
}
