package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// release is set by the linker, in `make dist`.
var release string

// version is the JSON of `version`.
type version struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func (a *app) versionCommand() *cobra.Command {
	return a.command("version", "Print the version", "agentsctl version", func(context.Context, []string) error {
		var fromGit string
		if build, ok := debug.ReadBuildInfo(); ok {
			fromGit = build.Main.Version
		}
		v := version{cmp.Or(release, fromGit, "(devel)"), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
		return show(a, v, func(w io.Writer) { fmt.Fprintln(w, "agentsctl", v.Version, v.Go, v.Platform) })
	})
}
