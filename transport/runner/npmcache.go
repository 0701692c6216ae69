package runner

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/work"
	"agentsctl/transport/runner/process"
)

type digest [sha256.Size]byte

// npmCache compares installed packages with the archives that npm has kept of them. Unlike a file's time, that shows a patch
// however soon after the install it was made.
type npmCache struct {
	dir   string
	files fs.FS
	// locks has, for each node_modules, the integrity of each of its packages.
	locks map[string]map[string]lockedPackage
	// published has the files of the package that was last asked about, which is current. It is nil if npm has no archive of that.
	current   string
	published map[string]digest
}

type lockedPackage struct {
	Integrity string `json:"integrity"`
}

func npmCacheOf(files fs.FS, env []string) *npmCache {
	dir := cmp.Or(process.Variable(env, "npm_config_cache"), process.Variable(env, "NPM_CONFIG_CACHE"), filepath.Join(process.Variable(env, "HOME"), ".npm"))
	return &npmCache{dir: dir, files: files, locks: map[string]map[string]lockedPackage{}}
}

// differs reports whether a file is known not to be as its package was published.
func (c *npmCache) differs(place work.PackagePlace, file string) bool {
	if place.NodePackage != c.current {
		c.current, c.published = place.NodePackage, c.read(c.integrityOf(place))
	}
	if c.published == nil {
		return false
	}
	content, err := c.files.Open(file)
	if err != nil {
		return true
	}
	defer content.Close()
	found, err := digestOf(content)
	return err != nil || found != c.published[strings.TrimPrefix(file, place.NodePackage+"/")]
}

func (c *npmCache) integrityOf(place work.PackagePlace) string {
	if _, read := c.locks[place.Packages]; !read {
		var lock struct {
			Packages map[string]lockedPackage `json:"packages"`
		}
		text, _ := fs.ReadFile(c.files, path.Join(place.Packages, ".package-lock.json"))
		_ = json.Unmarshal(text, &lock) // Another installer leaves no such file.
		c.locks[place.Packages] = lock.Packages
	}
	return c.locks[place.Packages][strings.TrimPrefix(place.NodePackage, path.Dir(place.Packages)+"/")].Integrity
}

// read returns the files of the archive that has an integrity, such as sha512-BASE64; nil if it cannot be read.
func (c *npmCache) read(integrity string) map[string]digest {
	encoded, isSHA512 := strings.CutPrefix(integrity, "sha512-")
	sum, err := base64.StdEncoding.DecodeString(encoded)
	if !isSHA512 || err != nil || len(sum) < 3 {
		return nil
	}
	name := hex.EncodeToString(sum)
	archive, err := os.Open(filepath.Join(c.dir, "_cacache", "content-v2", "sha512", name[:2], name[2:4], name[4:]))
	if err != nil {
		return nil
	}
	defer archive.Close()
	published, _ := filesOfPackage(archive) // A damaged archive counts as none.
	return published
}

func filesOfPackage(archive io.Reader) (map[string]digest, error) {
	unpacked, err := gzip.NewReader(archive)
	if err != nil {
		return nil, err
	}
	files := map[string]digest{}
	for entries := tar.NewReader(unpacked); ; {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err != nil {
			return nil, err
		}
		_, name, _ := strings.Cut(path.Clean(entry.Name), "/") // npm drops the archive's top directory.
		if files[name], err = digestOf(entries); err != nil {
			return nil, err
		}
		// npm unpacks a .gitignore as .npmignore, unless the package has that too.
		if dir, isIgnore := strings.CutSuffix(name, ".gitignore"); isIgnore {
			files[dir+".npmignore"] = cmp.Or(files[dir+".npmignore"], files[name])
		}
	}
}

func digestOf(content io.Reader) (digest, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, content)
	return digest(hash.Sum(nil)), err
}
