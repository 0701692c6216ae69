package runner

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/process"
)

// findBash searches a run's PATH, but not the directories that earlier runs could write. A bash from there could pass any check.
func findBash(env []string, writable ...string) string {
	search := slices.DeleteFunc(filepath.SplitList(process.Variable(env, "PATH")), func(dir string) bool {
		return !filepath.IsAbs(dir) || slices.ContainsFunc(writable, func(top string) bool {
			_, found := disk.Within(dir, top)
			return found
		})
	})
	found, _ := process.Find([]string{"PATH=" + strings.Join(search, string(filepath.ListSeparator))}, "/", "bash")
	return cmp.Or(found, noBash)
}

// noBash is the path of no program, so that a script falls back on sh.
const noBash = "/dev/null/bash"
