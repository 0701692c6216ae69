package originals

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/work"
)

// These tests keep a package as npm 11, pnpm 9 to 12 and Yarn 1 and 4 do.
const packageJSON = `{"name": "@s/x", "version": "1.0.0"}`

var packageFiles = map[string]string{"package.json": packageJSON, "index.js": "original"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)))
}

func keepAsNPM(t *testing.T, cache string) (record string) {
	var archive bytes.Buffer
	packed := gzip.NewWriter(&archive)
	entries := tar.NewWriter(packed)
	for name, text := range packageFiles {
		must(t, entries.WriteHeader(&tar.Header{Name: "package/" + name, Size: int64(len(text))}))
		_, err := entries.Write([]byte(text))
		must(t, err)
	}
	must(t, errors.Join(entries.Close(), packed.Close()))
	sum := sha512.Sum512(archive.Bytes())
	write(t, fmt.Sprintf("%s/_cacache/content-v2/sha512/%x/%x/%x", cache, sum[:1], sum[1:2], sum[2:]), archive.String())
	return `{"packages": {"node_modules/@s/x": {"integrity": "sha512-` + base64.StdEncoding.EncodeToString(sum[:]) + `"}}}`
}

func keepAsPnpm(t *testing.T, store string) (record string) {
	for text, suffix := range map[string]string{packageJSON: "", "original": "-exec", "": ""} {
		sum := sha512.Sum512([]byte(text))
		write(t, fmt.Sprintf("%s/files/%x/%x%s", store, sum[:1], sum[1:], suffix), text)
	}
	return "storeDir: " + store
}

func keepAsYarn(t *testing.T, cache string) (record string) {
	var archive bytes.Buffer
	entries := zip.NewWriter(&archive)
	for name, text := range packageFiles {
		entry, err := entries.Create("node_modules/@s/x/" + name)
		must(t, err)
		_, err = entry.Write([]byte(text))
		must(t, err)
	}
	must(t, entries.Close())
	write(t, cache+"/@s-x-npm-1.0.0-7cad05c55e-10c0.zip", archive.String())
	return "\"@s/x@npm:1.0.0\":\n  locations:\n    - \"node_modules/@s/x\"\n"
}

func keepAsYarn1(t *testing.T, cache string) (record string) {
	for name, text := range packageFiles {
		write(t, cache+"/v6/npm-@s-x-1.0.0-3c7c9c46e6-integrity/node_modules/@s/x/"+name, text)
	}
	return "{}"
}

func TestAPackageIsComparedWithWhatItsInstallerKept(t *testing.T) {
	const plain, linked = "node_modules/@s/x", "node_modules/.pnpm/@s+x@1.0.0/node_modules/@s/x"
	inContainer := func(t *testing.T, store string) string {
		keepAsPnpm(t, store)
		return `{"storeDir": "/workspaces/app/.pnpm-store/v10"}`
	}
	for name, c := range map[string]struct {
		keep                    func(t *testing.T, cache string) (record string)
		cache, record, location string
	}{
		"npm":                   {keepAsNPM, "home/.npm", work.NPMRecord, plain},
		"npm, by your .npmrc":   {keepAsNPM, "home/moved", work.NPMRecord, plain},
		"npm, by the project's": {keepAsNPM, "app/cache", work.NPMRecord, plain},
		"pnpm":                  {keepAsPnpm, "store/v10", work.PnpmRecord, linked},
		"pnpm, in a container":  {inContainer, "app/.pnpm-store/v10", work.PnpmRecord, linked},
		"Yarn 1":                {keepAsYarn1, "home/.cache/yarn", work.Yarn1Record, plain},
		"Yarn 1, confined":      {keepAsYarn1, "confined/yarn", work.Yarn1Record, plain},
		"Yarn":                  {keepAsYarn, "home/.yarn/berry/cache", work.YarnRecord, plain},
		"Yarn, in the project":  {keepAsYarn, "app/.yarn/cache", work.YarnRecord, plain},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			app, cache := filepath.Join(dir, "app"), filepath.Join(dir, c.cache)
			write(t, dir+"/home/.npmrc", "cache = ${HOME}/moved\n")
			write(t, app+"/.npmrc", "cache=cache\n")
			write(t, app+"/node_modules/"+c.record, c.keep(t, cache))
			write(t, app+"/"+c.location+"/package.json", packageJSON)
			expect := func(name, text, want string) {
				t.Helper()
				file := c.location + "/" + name
				write(t, app+"/"+file, text)
				place, _ := work.PackageOf(checkpoint.Path(file))
				differs, known := Of(app, ".", dir+"/confined", []string{"HOME=" + dir + "/home"}).Differs(place, file)
				if known != (want != "unknown") || differs != (want == "differs") {
					t.Errorf("%s with %q: differs is %t and known is %t; want %s", name, text, differs, known, want)
				}
			}
			expect("index.js", "original", "same")
			expect("index.js", "patched", "differs")
			expect("added.js", "added", "differs")
			if c.location == linked {
				expect("index.js", "", "unknown")
				empty := sha512.Sum512(nil)
				must(t, os.Link(fmt.Sprintf("%s/files/%x/%x", cache, empty[:1], empty[1:]), app+"/"+linked+"/empty.js"))
				expect("empty.js", "", "same")
			}
			must(t, errors.Join(os.RemoveAll(cache), os.MkdirAll(cache+"/files", 0o700)))
			expect("index.js", "patched", "unknown")
		})
	}
}
