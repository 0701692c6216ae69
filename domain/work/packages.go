package work

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
)

// Installed packages can be installed again, so they keep no workspace. A patch to one cannot. It is known by its time, if it
// was written after the last install, and otherwise by comparing it with what the installer has kept. Unpacking is the last resort.

// These are the records of npm, pnpm, Yarn from version 2, and Yarn 1.
const (
	NPMRecord   = ".package-lock.json"
	PnpmRecord  = ".modules.yaml"
	YarnRecord  = ".yarn-state.yml"
	Yarn1Record = ".yarn-integrity"
)

// installRecords has, by the name of a directory of packages, patterns for the files there that an installer writes last.
var installRecords = map[string][]string{
	"node_modules":  {NPMRecord, PnpmRecord, YarnRecord, Yarn1Record, ".pnpm-workspace-state*.json"},
	"site-packages": {"*.dist-info/RECORD"},
}

// IsRewrittenInPlace reports whether a record remains the same file through later installs, so that its birth is the end of the first.
func IsRewrittenInPlace(record string) bool { return record == NPMRecord || record == YarnRecord }

// besidePackages matches the other names that installers and tools use in node_modules for what they can make again.
var besidePackages = []string{
	".bin", ".pnpm", ".pnpm-config", ".pnpm-debug.log", ".package-map.json", ".store", ".bun", ".deno", ".staging",
	".cache", ".vite", ".vite-temp", ".vitest", ".vue-global-types", ".prisma", ".astro", ".nitro", ".mf", ".nx",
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
	// Stray says that the file is in node_modules, but belongs to no package and to no tool that is known.
	Stray bool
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
		switch {
		case name != "node_modules":
		case next == ".pnpm" && n+3 < len(names):
			place.PnpmEntry = upTo(n + 2)
		case endsIn(next, records) || endsIn(next, besidePackages):
			return place, false
		case strings.HasPrefix(next, "."): // No package has such a name.
			place.Stray = place.NodePackage == ""
			return place, true
		case strings.HasPrefix(next, "@") && n+2 < len(names):
			place.NodePackage = upTo(n + 2)
		default:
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
