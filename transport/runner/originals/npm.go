package originals

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/work"
)

type lockedPackage struct {
	Integrity string `json:"integrity"`
}

// readNPMLock returns the packages by their locations.
func (p *Project) readNPMLock() map[string]lockedPackage {
	var lock struct {
		Packages map[string]lockedPackage `json:"packages"`
	}
	_ = json.Unmarshal(p.record(work.NPMRecord), &lock) // Another installer leaves no such file.
	return lock.Packages
}

// findNPMCaches returns every cache that npm may have used. An archive is named by its hash, so the first that has one is right.
func (p *Project) findNPMCaches() []string {
	dirs := []string{p.variable("npm_config_cache"), p.variable("NPM_CONFIG_CACHE"), "~/.npm"}
	dirs = append(dirs, p.belowVariables(map[string]string{"LOCALAPPDATA": "npm-cache"})...)
	own := cmp.Or(p.variable("npm_config_userconfig"), p.variable("NPM_CONFIG_USERCONFIG"), filepath.Join(p.home(), ".npmrc"))
	for _, settings := range []string{filepath.Join(p.dir, ".npmrc"), own} {
		for line := range strings.Lines(string(read(settings))) {
			if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(key) == "cache" {
				dirs = append(dirs, os.Expand(strings.Trim(strings.TrimSpace(value), `"'`), p.variable))
			}
		}
	}
	return p.absolute(dirs)
}

// fromNPM finds a package's archive by its integrity, such as sha512-BASE64.
func (p *Project) fromNPM(location string) published {
	encoded, isSHA512 := strings.CutPrefix(p.npmLock()[location].Integrity, "sha512-")
	sum, err := base64.StdEncoding.DecodeString(encoded)
	if !isSHA512 || err != nil || len(sum) < 3 {
		return nil
	}
	name := hex.EncodeToString(sum)
	for _, cache := range p.npmCaches() {
		if files, err := filesOfTar(filepath.Join(cache, "_cacache", "content-v2", "sha512", name[:2], name[2:4], name[4:])); err == nil {
			return files
		}
	}
	return nil
}

func filesOfTar(at string) (published, error) {
	archive, err := open(at)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	unpacked, err := gzip.NewReader(archive)
	if err != nil {
		return nil, err
	}
	files := published{}
	for entries := tar.NewReader(unpacked); ; {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err != nil {
			return nil, err
		}
		content, err := digestOf(entries)
		if err != nil {
			return nil, err
		}
		_, name, _ := strings.Cut(path.Clean(entry.Name), "/") // npm drops the archive's top directory.
		files[publishedFile{name, content}] = true
		if dir, isIgnore := strings.CutSuffix(name, ".gitignore"); isIgnore { // npm unpacks that under another name.
			files[publishedFile{dir + ".npmignore", content}] = true
		}
	}
}
