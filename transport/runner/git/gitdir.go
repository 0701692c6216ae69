package git

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentsctl/domain/fault"
	"agentsctl/transport/runner/disk"
)

// gitDir is a sandbox's .git. We write to it as plain files, because running git there would obey the sandbox's config.
type gitDir struct{ *os.Root }

const originRefs = "refs/remotes/origin/"

// openGitDir refuses a .git that would lead git to another place on the terminal.
func openGitDir(sandbox string) (gitDir, error) {
	top := filepath.Join(sandbox, ".git")
	if info, err := os.Lstat(sandbox); err != nil || !info.IsDir() {
		return gitDir{}, errNoRepository(fmt.Errorf("%s is not a directory", sandbox))
	}
	err := filepath.WalkDir(top, func(at string, entry fs.DirEntry, err error) error {
		if err != nil {
			return errNoRepository(err)
		}
		name := filepath.ToSlash(strings.TrimPrefix(at, top+string(filepath.Separator)))
		switch {
		case name == "hooks" || name == "modules": // Links among hooks are common, and no hook is read.
			if entry.IsDir() {
				return fs.SkipDir
			}
		case name == "reftable":
			return fault.New(fault.Refused, "%s keeps its refs in a reftable, which cannot be updated; run `git refs migrate --ref-format=files` there", sandbox)
		case at == top && !entry.IsDir(), entry.Type()&^(fs.ModeDir|fs.ModeSocket) != 0, name == "commondir", name == "objects/info/alternates":
			return fault.New(fault.Refused, "%s may lead out of the sandbox's repository, and is not followed; remove it, or roll back to before it was made", at)
		}
		return nil
	})
	if err != nil {
		return gitDir{}, err
	}
	root, err := os.OpenRoot(top)
	return gitDir{root}, err
}

// text returns nothing for a file that is not there.
func (d gitDir) text(name string) string {
	content, _ := d.ReadFile(name)
	return strings.TrimSpace(string(content))
}

func (d gitDir) has(name string) bool {
	_, err := d.Lstat(name)
	return err == nil
}

// partialFile is where each file is written before it is renamed. The name is fixed, so crashes leave at most one such file.
const partialFile = "agentsctl-partial"

// replace is atomic and durable.
func (d gitDir) replace(name string, content io.Reader) error {
	if err := errors.Join(d.RemoveAll(partialFile), d.MkdirAll(path.Dir(name), 0o777)); err != nil {
		return err
	}
	file, err := d.OpenFile(partialFile, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := d.Rename(partialFile, name); err != nil {
		return err
	}
	dir, err := d.Open(path.Dir(name))
	if err != nil {
		return err
	}
	return errors.Join(disk.SyncDir(dir), dir.Close())
}

func (d gitDir) write(name, text string) error {
	if d.text(name) == text {
		return nil
	}
	return d.replace(name, strings.NewReader(text+"\n"))
}

// moveBranch points a branch at a commit. It also writes the branch's reflog, so that the user can recover the previous commit.
func (d gitDir) moveBranch(name, from, to string, at time.Time) error {
	ref := "refs/heads/" + name
	if from != "" && from != to {
		line := fmt.Sprintf("%s %s agentsctl <agentsctl@localhost> %d +0000\tagentsctl: sync", from, to, at.Unix())
		if err := d.write("logs/"+ref, strings.TrimSpace(d.text("logs/"+ref)+"\n"+line)); err != nil {
			return err
		}
	}
	return d.write(ref, to)
}

func (d gitDir) copyIn(name, from string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	return d.replace(name, file)
}

// setOrigin replaces the origin/* refs with tips, which is keyed by full ref name. It writes packed-refs, since that takes one
// write for any number of refs, and is the only way to delete a packed ref.
func (d gitDir) setOrigin(tips map[string]string) error {
	var lines []string
	for line := range strings.SplitSeq(d.text("packed-refs"), "\n") {
		// Drop the header, which promises sorted refs and peeled tags. Without it, git works out both.
		if _, name, ok := strings.Cut(line, " "); ok && line[0] != '#' && !strings.HasPrefix(name, originRefs) {
			lines = append(lines, line)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(tips)) {
		lines = append(lines, tips[name]+" "+name)
	}
	var err error
	if len(lines) == 0 {
		err = d.RemoveAll("packed-refs") // Git takes no empty line there.
	} else {
		err = d.write("packed-refs", strings.Join(lines, "\n"))
	}
	loose, _ := fs.ReadDir(d.FS(), path.Clean(originRefs))
	for _, entry := range loose {
		if err == nil && entry.Name() != "HEAD" {
			err = d.RemoveAll(originRefs + entry.Name())
		}
	}
	return err
}
