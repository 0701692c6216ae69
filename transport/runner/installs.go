package runner

import (
	"encoding/csv"
	"io"
	"io/fs"
	"os"
	"path"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/work"
)

// installs finds out when the packages in a workspace were installed. What it cannot read counts as absent.
type installs struct {
	files fs.FS
	npm   *npmCache
	// byDirectory and byFile hold what has been found so far.
	byDirectory, byFile map[string]time.Time
}

func installsIn(workspace string, env []string) installs {
	files := os.DirFS(workspace)
	return installs{files: files, npm: npmCacheOf(files, env), byDirectory: map[string]time.Time{}, byFile: map[string]time.Time{}}
}

// isPatch reports whether a file is in an installed package, and is not as the install left it.
func (i installs) isPatch(file checkpoint.Path, written time.Time) bool {
	place, found := work.PackageOf(file)
	if !found {
		return false
	}
	last := i.once(place.Packages, func() time.Time { return i.readRecords(place) })
	switch own := i.byFile[string(file)]; {
	case last.IsZero():
		return false
	case written.After(last):
		return true
	case place.NodePackage == "":
		return !own.IsZero() && written.After(own)
	}
	unpacked := i.once(place.NodePackage, func() time.Time { return i.unpacked(place) })
	return (written.After(unpacked) || i.npm.differs(place, string(file))) && !i.builtByScript(place, file)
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

func (i installs) once(dir string, find func() time.Time) time.Time {
	if _, known := i.byDirectory[dir]; !known {
		i.byDirectory[dir] = find()
	}
	return i.byDirectory[dir]
}

// readRecords returns the time of the newest record of an install. It also notes the files that each of pip's records lists.
func (i installs) readRecords(place work.PackagePlace) (last time.Time) {
	packages, err := fs.Sub(i.files, place.Packages)
	if err != nil {
		return last
	}
	for _, pattern := range place.Records {
		records, _ := fs.Glob(packages, pattern) // Each pattern is well formed.
		for _, name := range records {
			record := path.Join(place.Packages, name)
			written := i.modified(record)
			if written.After(last) {
				last = written
			}
			if path.Base(name) == "RECORD" {
				i.noteListed(record, place.Packages, written)
			}
		}
	}
	return last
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

// unpacked returns when a Node package's files had all been written.
func (i installs) unpacked(place work.PackagePlace) time.Time {
	var writes []time.Time
	_ = fs.WalkDir(i.files, place.NodePackage, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() == "node_modules" {
			return fs.SkipDir
		}
		if entry.Type().IsRegular() {
			writes = append(writes, i.modified(name))
		}
		return nil
	})
	return work.EndOfUnpacking(i.modified(place.PnpmEntry), writes)
}

func (i installs) modified(name string) time.Time {
	info, err := fs.Stat(i.files, name)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
