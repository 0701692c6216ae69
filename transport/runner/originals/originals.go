// Package originals compares installed Node packages with what their installer has kept of them. Unlike a file's time, that shows
// a patch whenever it was made. What cannot be read counts as absent.
package originals

import (
	"cmp"
	"crypto/sha512"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/work"
	"agentsctl/transport/runner/process"
)

type digest [sha512.Size]byte

// published is the set of a package's files. It is nil if there is no archive of the package.
type published map[publishedFile]bool

type publishedFile struct {
	name    string
	content digest
}

// Project is a directory whose node_modules has an installer's records.
type Project struct {
	workspace, dir string
	env            []string
	confinedCache  string

	npmLock      func() map[string]lockedPackage
	npmCaches    func() []string
	pnpmStore    func() string
	yarnState    func() string
	yarnZips     func() []string
	yarn1Entries func() []string

	// current is the package that was last asked about. archived has its files, and inStore says that pnpm's store is the one to ask.
	current  string
	archived published
	inStore  bool
}

// Of reads nothing yet. dir is relative to the workspace, and confinedCache is the XDG_CACHE_HOME of confined runs.
func Of(workspace, dir, confinedCache string, env []string) *Project {
	p := &Project{workspace: workspace, dir: filepath.Join(workspace, dir), env: env, confinedCache: confinedCache}
	p.npmLock, p.npmCaches = sync.OnceValue(p.readNPMLock), sync.OnceValue(p.findNPMCaches)
	p.pnpmStore = sync.OnceValue(p.findPnpmStore)
	p.yarnState = sync.OnceValue(func() string { return string(p.record(work.YarnRecord)) })
	p.yarnZips = sync.OnceValue(p.listYarnZips)
	p.yarn1Entries = sync.OnceValue(p.listYarn1Entries)
	return p
}

// Differs reports whether a file is not as its package was published, and whether that is known at all.
func (p *Project) Differs(place work.PackagePlace, file string) (differs, known bool) {
	if place.NodePackage != p.current {
		p.turnTo(place)
	}
	if p.archived == nil && !p.inStore {
		return false, false
	}
	content, err := digestOfFile(filepath.Join(p.workspace, file))
	switch {
	case err != nil:
		return true, true
	case p.archived != nil:
		return !p.archived[publishedFile{strings.TrimPrefix(file, place.NodePackage+"/"), content}], true
	}
	stored := p.fromPnpm(content)
	if stored == nil {
		return true, true
	}
	// The store holds no names, and some package is sure to have an empty file. Only a link to that shows that this one was not emptied.
	info, _ := os.Stat(filepath.Join(p.workspace, file))
	return false, stored.Size() > 0 || os.SameFile(stored, info)
}

func (p *Project) turnTo(place work.PackagePlace) {
	dir := filepath.Join(p.workspace, place.NodePackage)
	location, _ := filepath.Rel(p.dir, dir) // The project holds the package.
	location = filepath.ToSlash(location)
	p.current = place.NodePackage
	for _, from := range []func(string) published{p.fromNPM, p.fromYarn, p.fromYarn1} {
		p.archived = from(location)
		if p.archived != nil {
			break
		}
	}
	p.inStore = p.isInPnpmStore(place)
}

func (p *Project) record(name string) []byte { return read(filepath.Join(p.dir, "node_modules", name)) }

func (p *Project) variable(name string) string { return process.Variable(p.env, name) }

func (p *Project) home() string { return cmp.Or(p.variable("HOME"), p.variable("USERPROFILE")) }

// belowVariables returns a path below the value of each variable that is set.
func (p *Project) belowVariables(paths map[string]string) (dirs []string) {
	for variable, below := range paths {
		if top := p.variable(variable); top != "" {
			dirs = append(dirs, filepath.Join(top, below))
		}
	}
	return dirs
}

// absolute leaves out what is empty, and takes a path to start at HOME or at the project.
func (p *Project) absolute(dirs []string) (found []string) {
	for _, dir := range dirs {
		switch rest, inHome := strings.CutPrefix(dir, "~/"); {
		case inHome:
			found = append(found, filepath.Join(p.home(), rest))
		case filepath.IsAbs(dir):
			found = append(found, dir)
		case dir != "":
			found = append(found, filepath.Join(p.dir, dir))
		}
	}
	return found
}

type manifest struct{ Name, Version string }

func (p *Project) manifestOf(location string) (m manifest) {
	_ = json.Unmarshal(read(filepath.Join(p.dir, location, "package.json")), &m) // No original has an empty version.
	return m
}

func entriesOf(dirs []string) (paths []string) {
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// open refuses anything but a regular file. A run could have left a pipe in its place, which would never answer.
func open(path string) (*os.File, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, fs.ErrNotExist
	}
	return os.Open(path)
}

func read(path string) []byte {
	file, err := open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	text, _ := io.ReadAll(file)
	return text
}

func digestOfFile(path string) (digest, error) {
	file, err := open(path)
	if err != nil {
		return digest{}, err
	}
	defer file.Close()
	return digestOf(file)
}

func digestOf(content io.Reader) (digest, error) {
	hash := sha512.New()
	_, err := io.Copy(hash, content)
	return digest(hash.Sum(nil)), err
}
