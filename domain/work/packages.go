package work

import (
	"bytes"
	"path"
	"slices"
	"strings"
	"time"

	"agentsctl/domain/checkpoint"
)

// Installed packages can be installed again, so they keep no workspace. A patch to one cannot. It is known by its time, since it
// was written after its package was installed, or by comparing it with the package's archive.

// installRecords has, by the name of a directory of packages, patterns for the files there that an installer writes last.
var installRecords = map[string][]string{
	"node_modules":  {".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml", ".pnpm-workspace-state*.json"},
	"site-packages": {"*.dist-info/RECORD"},
}

// PackagePlace says where a file of an installed package lies.
type PackagePlace struct {
	// Packages is the outermost directory of packages that holds the file. Records are patterns for the installer's records there.
	Packages string
	Records  []string
	// NodePackage is the innermost Node package that holds the file, if any does.
	NodePackage string
	// PnpmEntry is the directory that pnpm made when it installed that package, if it did.
	PnpmEntry string
}

// PackageOf reports false for a file that is outside any package, or that a tool has cached there.
func PackageOf(file checkpoint.Path) (place PackagePlace, found bool) {
	names := strings.Split(string(file), "/")
	if endsIn(string(file), byProductFiles) {
		return place, false
	}
	upTo := func(n int) string { return path.Join(names[:n+1]...) }
	for n, name := range names[:len(names)-1] {
		records, holdsPackages := installRecords[name]
		next := names[n+1]
		switch {
		case place.Packages != "" && (name == "__pycache__" || name == ".cache"):
			return place, false
		case !holdsPackages:
			continue
		case place.Packages == "":
			place.Packages, place.Records = upTo(n), records
		}
		// Tools keep their caches beside the packages, under names with a dot. pnpm keeps the packages themselves so.
		switch {
		case next == ".pnpm" && n+2 < len(names):
			place.PnpmEntry = upTo(n + 2)
		case strings.HasPrefix(next, "."):
			return place, false
		case name == "node_modules" && strings.HasPrefix(next, "@") && n+2 < len(names):
			place.NodePackage = upTo(n + 2)
		case name == "node_modules":
			place.NodePackage = upTo(n + 1)
		}
	}
	return place, place.Packages != ""
}

// IsBuilt reports whether a file of a Node package is what an install script would compile, given the file's first bytes.
// Such a script can write at any time until the whole install ends. So can a person, so any other late file is taken for a patch.
func (p PackagePlace) IsBuilt(file checkpoint.Path, start []byte, usesGyp bool) bool {
	isCompiled := slices.ContainsFunc(programStarts, func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) })
	return isCompiled || usesGyp && strings.HasPrefix(string(file), p.NodePackage+"/build/")
}

// programStarts are how programs and libraries begin on Linux, macOS and Windows.
var programStarts = []string{"\x7fELF", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe", "MZ\x90\x00", "MZx\x00"}

// longestPause is the most that an installer is taken to wait between two files of one package. If one waits longer, the later files
// are taken for patches, and a workspace is kept that need not be.
const longestPause = 5 * time.Second

// EndOfUnpacking returns the end of the first burst of writes to a package's files. No Node installer records that. began is
// zero, but for files that were linked from a store, which keep the times of earlier installs.
func EndOfUnpacking(began time.Time, writes []time.Time) time.Time {
	end := began
	for _, written := range slices.SortedFunc(slices.Values(writes), time.Time.Compare) {
		if !end.IsZero() && written.Sub(end) > longestPause {
			break
		}
		if written.After(end) {
			end = written
		}
	}
	return end
}
