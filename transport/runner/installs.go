package runner

import (
	"bytes"
	"encoding/csv"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/work"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/originals"
)

// installs finds the patches to a workspace's installed packages. What it cannot read counts as absent.
type installs struct {
	workspace string
	files     fs.FS
	// originalsOf takes the directory of a project.
	originalsOf func(dir string) *originals.Project
	// restored is when the workspace was last rolled back; zero if it never was.
	restored time.Time
	// byDirectory and byFile hold what has been found so far.
	byDirectory map[string]*install
	byFile      map[string]time.Time
}

// install is what is known of one directory of packages.
type install struct {
	// first and last are when its first and its last install ended. Each is zero if no record tells.
	first, last time.Time
	originals   *originals.Project
	unpacking   func() work.Unpacking
}

func (s *Service) installsIn(w *workspace, env []string) installs {
	return installs{
		workspace: w.Dir, files: os.DirFS(w.Dir), restored: w.lastRestore(),
		originalsOf: func(dir string) *originals.Project { return originals.Of(w.Dir, dir, s.root.path(cacheDir), env) },
		byDirectory: map[string]*install{}, byFile: map[string]time.Time{},
	}
}

// isPatch reports whether a file is among installed packages, and may not be as an install left it.
func (i installs) isPatch(file checkpoint.Path, written time.Time) bool {
	place, found := work.PackageOf(file)
	if !found || place.Stray {
		return found
	}
	in := i.installOf(place)
	switch own := i.byFile[string(file)]; {
	case in.last.IsZero():
		return false
	case written.After(in.last), place.NodePackage == string(file):
		return true
	case place.NodePackage == "" || !own.IsZero():
		return !own.IsZero() && written.After(own)
	}
	differs, known := in.originals.Differs(place, string(file))
	if !known {
		// A rollback keeps the order of files' times, but not the pauses between them, so it leaves no evidence.
		differs = !written.After(i.restored) || written.After(in.first) && in.unpacking().MayBePatch(place.NodePackage, written)
	}
	return differs && !i.builtByScript(place, file)
}

// builtByScript reports whether a file looks like the work of its Node package's install script.
func (i installs) builtByScript(place work.PackagePlace, file checkpoint.Path) bool {
	var manifest struct {
		Scripts struct{ Preinstall, Install, Postinstall string }
	}
	text, _ := fs.ReadFile(i.files, path.Join(place.NodePackage, "package.json"))
	_ = json.Unmarshal(text, &manifest) // An installer runs no script of a manifest that it cannot read.
	usesGyp := !i.modified(path.Join(place.NodePackage, "binding.gyp")).IsZero()
	hasScript := usesGyp || manifest.Scripts.Preinstall+manifest.Scripts.Install+manifest.Scripts.Postinstall != ""
	return hasScript && place.IsBuilt(file, i.start(string(file)), usesGyp)
}

// start returns enough of a file to tell its format.
func (i installs) start(name string) []byte {
	const enough = 8
	file, err := i.files.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, enough))
	return start
}

func (i installs) installOf(place work.PackagePlace) *install {
	if known := i.byDirectory[place.Packages]; known != nil {
		return known
	}
	in := &install{}
	recorded := i.whereRecorded(place)
	in.first, in.last = i.readRecords(recorded, place.Records)
	in.originals = i.originalsOf(path.Dir(recorded))
	in.unpacking = sync.OnceValue(func() work.Unpacking { return work.UnpackingOf(i.writesIn(place.Packages), in.last) })
	i.byDirectory[place.Packages] = in
	return in
}

// whereRecorded returns the directory that has the records of a directory of packages. A project with several packages of its own
// keeps them all at its top.
func (i installs) whereRecorded(place work.PackagePlace) string {
	for project := path.Dir(place.Packages); project != "."; {
		project = path.Dir(project)
		outer, inner := path.Join(project, "node_modules"), strings.TrimPrefix(place.Packages, project+"/")
		for _, name := range place.Records {
			if text, _ := fs.ReadFile(i.files, path.Join(outer, name)); bytes.Contains(text, []byte(`"`+inner)) {
				return outer
			}
		}
	}
	return place.Packages
}

// readRecords returns when the first and the last install ended. It also notes the files that each of pip's records lists.
func (i installs) readRecords(dir string, patterns []string) (first, last time.Time) {
	packages, err := fs.Sub(i.files, dir)
	if err != nil {
		return first, last
	}
	for _, pattern := range patterns {
		records, _ := fs.Glob(packages, pattern) // Each pattern is well formed.
		for _, name := range records {
			record := path.Join(dir, name)
			written, born := i.modified(record), disk.Birth(filepath.Join(i.workspace, record))
			if !work.IsRewrittenInPlace(name) || born.After(written) { // One that is older than its birth is a copy.
				born = time.Time{}
			}
			if last.IsZero() || born.Before(first) {
				first = born
			}
			if written.After(last) {
				last = written
			}
			if path.Base(name) == "RECORD" {
				i.noteListed(record, dir, written)
			}
		}
	}
	return first, last
}

func (i installs) noteListed(record, packages string, written time.Time) {
	file, err := i.files.Open(record)
	if err != nil {
		return
	}
	defer file.Close()
	rows, _ := csv.NewReader(file).ReadAll()
	for _, row := range rows {
		// Packages that share a namespace can list the same file.
		if listed := path.Join(packages, row[0]); written.After(i.byFile[listed]) {
			i.byFile[listed] = written
		}
	}
}

// writesIn returns the times of the files of each Node package in a directory.
func (i installs) writesIn(packages string) map[string][]time.Time {
	writes := map[string][]time.Time{}
	_ = fs.WalkDir(i.files, packages, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil //nolint:nilerr // The rest can still be read.
		}
		if place, found := work.PackageOf(checkpoint.Path(name)); found && place.NodePackage != "" {
			// A file that pnpm has linked from its store keeps the time of an earlier install.
			written := slices.MaxFunc([]time.Time{i.modified(name), i.modified(place.PnpmEntry)}, time.Time.Compare)
			writes[place.NodePackage] = append(writes[place.NodePackage], written)
		}
		return nil
	})
	return writes
}

func (i installs) modified(name string) time.Time {
	info, err := fs.Stat(i.files, name)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
