package checkpoint

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"

	"agentsctl/transport/checkpoint/lines"
)

// noFile is spelt so on Windows too.
const noFile = "/dev/null"

// patcher writes a unified diff in git's form. Content that the store lacks is read from
// the directory that it was found in.
type patcher struct {
	store          *Store
	oldDir, newDir string
	// unstored has the files that were merged only for a patch, and so are neither in the store nor in a directory.
	unstored map[hash][]byte
}

func (p patcher) write(to io.Writer, d *delta) error {
	if to == nil {
		return nil
	}
	if err := p.store.refresh(); err != nil {
		return err
	}
	out, leaves := bufio.NewWriter(to), d.leaves()
	// Git's diff format cannot describe directories. They are listed first, since readers skip the text before the first file.
	for _, l := range leaves {
		switch name := quote(l.at + "/"); {
		case !l.isDir():
		case l.old.kind == absent:
			fmt.Fprintf(out, "new empty directory %s\n", name)
		case l.new.kind == absent:
			fmt.Fprintf(out, "deleted empty directory %s\n", name)
		default:
			fmt.Fprintf(out, "directory %s changes mode from %04o to %04o\n", name, l.old.mode, l.new.mode)
		}
	}
	renames, left := p.renames(leaves), map[string]bool{}
	for _, r := range renames {
		left[r.from.at] = true
	}
	for _, l := range leaves {
		var err error
		switch r, renamed := renames[l.at]; {
		case l.isDir() || left[l.at]:
		case renamed:
			err = p.file(out, leaf{l.at, r.from.old, l.new}, r)
		case l.old.kind != absent && l.new.kind != absent && l.old.kind != l.new.kind:
			err = errors.Join(p.file(out, leaf{at: l.at, old: l.old}, rename{}), p.file(out, leaf{at: l.at, new: l.new}, rename{}))
		default:
			err = p.file(out, l, rename{})
		}
		if err != nil {
			return err
		}
	}
	return out.Flush()
}

// file writes the change to one file. r is zero unless the file was renamed.
func (p patcher) file(out io.Writer, l leaf, r rename) error {
	oldPath := cmp.Or(r.from.at, l.at)
	from, to := quote("a/"+oldPath), quote("b/"+l.at)
	fmt.Fprintf(out, "diff --git %s %s\n", from, to)
	switch {
	case l.old.kind == absent:
		from = noFile
		fmt.Fprintf(out, "new file mode %s\n", gitMode(l.new))
	case l.new.kind == absent:
		to = noFile
		fmt.Fprintf(out, "deleted file mode %s\n", gitMode(l.old))
	case l.old.mode != l.new.mode:
		fmt.Fprintf(out, "old mode %s\nnew mode %s\n", gitMode(l.old), gitMode(l.new))
	}
	if oldPath != l.at {
		fmt.Fprintf(out, "similarity index %d%%\nrename from %s\nrename to %s\n", r.similarity, quote(oldPath), quote(l.at))
	}
	if l.old.target == l.new.target && (l.old.hash == l.new.hash || l.old.size+l.new.size == 0) {
		return nil
	}
	// Git needs both lines in just this form. Otherwise it misreads the next file's heading, or applies this file as an empty one.
	onlyName := func(reason string) {
		fmt.Fprintf(out, "index %.7s..%.7s\nBinary files %s and %s differ\n%s", l.old.hash, l.new.hash, from, to, reason)
	}
	if max(l.old.size, l.new.size) > lines.MaxSize {
		onlyName("(over 4 MiB, so not compared by line)\n")
		return nil
	}
	before, errOld := p.content(p.oldDir, oldPath, l.old)
	after, errNew := p.content(p.newDir, l.at, l.new)
	switch err := errors.Join(errOld, errNew); {
	case errors.Is(err, errDamaged):
		return err
	case err != nil:
		onlyName("(one was not kept, and has changed since)\n")
	case lines.IsBinary(before) || lines.IsBinary(after):
		onlyName("")
	default:
		const headerLines = 3
		hunks := bytes.SplitAfterN(diff.Diff("", before, "", after), []byte("\n"), headerLines+1)[headerLines]
		fmt.Fprintf(out, "--- %s\n+++ %s\n%s", ended(from), ended(to), hunks)
	}
	return nil
}

// ended appends a tab to a name with spaces, to mark where the name ends.
func ended(name string) string {
	if strings.Contains(name, " ") {
		return name + "\t"
	}
	return name
}

func gitMode(e entry) string {
	if e.kind == symlink {
		return "120000"
	}
	return fmt.Sprintf("10%04o", e.mode)
}

var errNotKept = errors.New("not kept")

func (p patcher) content(dir, at string, e entry) ([]byte, error) {
	if e.kind != file {
		return []byte(e.target), nil
	}
	if merged, ok := p.unstored[e.hash]; ok {
		return merged, nil
	}
	var content bytes.Buffer
	if p.store.holds(e) {
		err := p.store.copyContent(&content, e)
		return content.Bytes(), err
	}
	err := withRoot(dir, func(root *os.Root) error {
		in, err := root.OpenFile(at, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		defer in.Close()
		_, name, err := objectSink(keepNothing).digest(io.TeeReader(io.LimitReader(in, e.size+1), &content))
		if err == nil && name != e.hash {
			return errNotKept
		}
		return err
	})
	return content.Bytes(), err
}

// quote writes a name as git does: in C's quotes if it holds anything unusual.
func quote(name string) string {
	unusual := func(c rune) bool { return c == '"' || c == '\\' || c == utf8.RuneError || !unicode.IsPrint(c) }
	if !strings.ContainsFunc(name, unusual) {
		return name
	}
	quoted := []byte{'"'}
	for _, b := range []byte(name) {
		if b >= utf8.RuneSelf || unusual(rune(b)) {
			quoted = fmt.Appendf(quoted, `\%03o`, b)
		} else {
			quoted = append(quoted, b)
		}
	}
	return string(quoted) + `"`
}
