package checkpoint

import (
	"os"
	"path/filepath"
	"strings"

	"agentsctl/transport/runner/disk"
)

// JunctionPrefix begins the target of a Windows junction, which cannot be relative.
const JunctionPrefix = `\??\`

// Relink returns a relative target for the link at the path at within top, so that in a copy of top the link does not lead back
// to the original. It reports false if the link can stay as it is, because it points outside top or never leaves top.
func Relink(top, at, target string) (string, bool) {
	if strings.HasPrefix(target, JunctionPrefix) {
		return target, false
	}
	from, absolute := filepath.Dir(filepath.FromSlash(at)), filepath.Clean(target)
	if !filepath.IsAbs(target) {
		if filepath.IsLocal(filepath.Join(from, target)) {
			return target, false
		}
		absolute = filepath.Join(top, from, target)
	}
	within, found := pathWithin(top, absolute)
	if !found {
		return target, false
	}
	relative, err := filepath.Rel(from, within)
	if strings.HasSuffix(target, "/") { // On Windows, a trailing slash marks a link to a directory.
		relative += "/"
	}
	return filepath.ToSlash(relative), err == nil
}

// pathWithin returns target relative to top, if it is inside top. It also recognizes a target that reaches top by another name,
// such as through a link to one of top's parents.
func pathWithin(top, target string) (string, bool) {
	if within, err := filepath.Rel(top, target); err == nil && filepath.IsLocal(within) {
		return within, true
	}
	top, err := disk.Resolve(top)
	if err != nil {
		return "", false
	}
	const separator = string(filepath.Separator)
	names := strings.Split(target, separator)
	for i := 2; i <= len(names); i++ {
		resolved, err := disk.Resolve(strings.Join(names[:i], separator))
		if err != nil {
			break
		}
		if within, err := filepath.Rel(top, resolved); err == nil && filepath.IsLocal(within) {
			return filepath.Join(within, filepath.Join(names[i:]...)), true
		}
	}
	return "", false
}

// relinkNew rewrites the links that steps made, so that they do not point into the sandbox once they are applied.
func (d *delta) relinkNew(sandbox string) {
	d.walk("", func(at string, d *delta) bool {
		if d.new.kind == symlink {
			if target, changes := Relink(sandbox, at, d.new.target); changes {
				d.new.target = target
			}
		}
		return !isGit(d.name)
	})
}

// unlinkOld restores in d the targets that the source's links had before the copy rewrote them. Otherwise a step that changed
// such a link would seem to conflict with the source.
func (d *delta) unlinkOld(source *os.Root) {
	d.walk("", func(at string, d *delta) bool {
		if d.old.kind != symlink {
			return true
		}
		info, errInfo := source.Lstat(at)
		written, errLink := source.Readlink(at)
		if errInfo != nil || errLink != nil {
			return true
		}
		written = disk.LinkTarget(written, info)
		if target, changes := Relink(source.Name(), at, written); changes && target == d.old.target {
			if d.new == d.old {
				d.new.target = written
			}
			d.old.target = written
		}
		return true
	})
}
