package runner

import (
	"encoding/csv"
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
	// byDirectory and byFile hold what has been found so far.
	byDirectory, byFile map[string]time.Time
}

func installsIn(workspace string) installs {
	return installs{files: os.DirFS(workspace), byDirectory: map[string]time.Time{}, byFile: map[string]time.Time{}}
}

// of returns when the install that made a file, or its package, ended. It returns zero for a file that is in no known package.
func (i installs) of(file checkpoint.Path) time.Time {
	place, found := work.PackageOf(file)
	if !found {
		return time.Time{}
	}
	last := i.once(place.Packages, func() time.Time { return i.readRecords(place) })
	own := i.byFile[string(file)]
	if place.NodePackage != "" && !last.IsZero() {
		own = i.once(place.NodePackage, func() time.Time { return i.unpacked(place) })
	}
	if own.IsZero() || own.After(last) {
		return last
	}
	return own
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

// unpacked returns when a Node package's files had all been written. It returns zero for a package with an install
// script, which can write there at any time until the whole install ends.
func (i installs) unpacked(place work.PackagePlace) time.Time {
	var manifest struct {
		Scripts struct{ Preinstall, Install, Postinstall string }
	}
	text, _ := fs.ReadFile(i.files, path.Join(place.NodePackage, "package.json"))
	if json.Unmarshal(text, &manifest) != nil {
		return time.Time{}
	}
	builds := !i.modified(path.Join(place.NodePackage, "binding.gyp")).IsZero()
	if builds || manifest.Scripts.Preinstall+manifest.Scripts.Install+manifest.Scripts.Postinstall != "" {
		return time.Time{}
	}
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
