package originals

import (
	"archive/zip"
	"errors"
	"io"
	"maps"
	"path/filepath"
	"strings"
)

// listYarnZips returns the archives in every cache that Yarn, from version 2, may have used.
func (p *Project) listYarnZips() []string {
	dirs := []string{p.variable("YARN_CACHE_FOLDER"), ".yarn/cache", "~/.yarn/berry/cache"}
	moved := p.belowVariables(map[string]string{"YARN_GLOBAL_FOLDER": "cache", "XDG_DATA_HOME": "yarn/berry/cache", "LOCALAPPDATA": "Yarn/Berry/cache"})
	return entriesOf(p.absolute(append(dirs, moved...)))
}

// fromYarn finds a package's archive by its name and version.
func (p *Project) fromYarn(location string) published {
	if p.yarnState() == "" {
		return nil
	}
	if !strings.Contains(p.yarnState(), `"`+location+`"`) {
		return published{} // Yarn did not install it.
	}
	manifest := p.manifestOf(location)
	slug := strings.ReplaceAll(manifest.Name, "/", "-")
	files := p.filesOfZips(slug+"-npm-"+manifest.Version+"-", manifest.Name)
	if len(files) == 0 {
		return nil
	}
	// Yarn applies patches of its own, as to TypeScript, and those of the project. It keeps each result in a further archive.
	maps.Copy(files, p.filesOfZips(slug+"-patch-", manifest.Name))
	return files
}

func (p *Project) filesOfZips(prefix, packageName string) published {
	files := published{}
	for _, at := range p.yarnZips() {
		if strings.HasPrefix(filepath.Base(at), prefix) {
			_ = addZip(files, at, "node_modules/"+packageName+"/") // What a damaged archive lacks is taken for a patch.
		}
	}
	return files
}

func addZip(files published, at, top string) error {
	file, err := open(at)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return err
	}
	for _, entry := range archive.File {
		unpacked, err := entry.Open()
		if err != nil {
			return err
		}
		content, err := digestOf(unpacked)
		if err := errors.Join(err, unpacked.Close()); err != nil {
			return err
		}
		files[publishedFile{strings.TrimPrefix(entry.Name, top), content}] = true
	}
	return nil
}
