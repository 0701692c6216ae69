package originals

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"agentsctl/domain/work"
)

// listYarn1Entries returns the unpacked packages in every cache that Yarn 1 may have used. It is empty if Yarn 1 was not used.
func (p *Project) listYarn1Entries() []string {
	if p.record(work.Yarn1Record) == nil {
		return nil
	}
	dirs := []string{p.variable("YARN_CACHE_FOLDER"), "~/.cache/yarn", "~/Library/Caches/Yarn", "/usr/local/share/.cache/yarn", filepath.Join(p.confinedCache, "yarn")}
	dirs = p.absolute(append(dirs, p.belowVariables(map[string]string{"XDG_CACHE_HOME": "yarn", "LOCALAPPDATA": "Yarn/Cache"})...))
	for i, dir := range dirs {
		dirs[i] = filepath.Join(dir, "v6")
	}
	return entriesOf(dirs)
}

// fromYarn1 finds a package by its version and the name under which it was installed.
func (p *Project) fromYarn1(location string) published {
	if len(p.yarn1Entries()) == 0 {
		return nil
	}
	const packages = "node_modules/"
	name := location[strings.LastIndex(location, packages)+len(packages):]
	prefix := "npm-" + strings.ReplaceAll(name, "/", "-") + "-" + p.manifestOf(location).Version + "-"
	files := published{}
	for _, entry := range p.yarn1Entries() {
		if !strings.HasPrefix(filepath.Base(entry), prefix) {
			continue
		}
		top := filepath.Join(entry, packages, name)
		_ = fs.WalkDir(os.DirFS(top), ".", func(file string, _ fs.DirEntry, _ error) error { // What cannot be read is taken for a patch.
			if content, err := digestOfFile(filepath.Join(top, file)); err == nil {
				files[publishedFile{file, content}] = true
			}
			return nil
		})
	}
	if len(files) == 0 {
		return nil
	}
	return files
}
