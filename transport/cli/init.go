package cli

import (
	"cmp"
	"context"
	_ "embed" // For the files that `init` writes.
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"agentsctl/domain/fault"
	"agentsctl/transport/schema"
)

var (
	//go:embed starter/plan.yaml
	starterPlan string
	//go:embed starter/agents.yaml
	starterConfig string
)

// initialized is the JSON of `init`. Its lists are never null.
type initialized struct {
	Written []string `json:"written"`
	Kept    []string `json:"kept"`
}

func (a *app) initCommand() *cobra.Command {
	cmd := a.command("init [DIR]", "Write a commented plan and config to start from", "agentsctl init\nagentsctl init plans",
		func(_ context.Context, args []string) error {
			dir := cmp.Or(strings.Join(args, ""), ".")
			result, err := writeStarter(dir)
			if err != nil {
				return fault.New(fault.Failed, "%v; name a directory that you can write to, as in `agentsctl init DIR`", err)
			}
			return show(a, result, func(w io.Writer) {
				for _, path := range result.Written {
					fmt.Fprintln(w, "wrote", path)
				}
				for _, path := range result.Kept {
					fmt.Fprintf(w, "kept %s, which was there\n", path)
				}
				if plan := filepath.Join(dir, "plan.yaml"); slices.Contains(result.Written, plan) {
					fmt.Fprintln(w, "To try it: agentsctl run", shellWord(plan))
				}
			})
		})
	cmd.Long = cmd.Short + ".\n\nThey are plan.yaml and agents.yaml, each with a JSON Schema beside it for editors.\n" +
		"A file that exists is left as it is."
	return cmd
}

func writeStarter(dir string) (initialized, error) {
	result := initialized{[]string{}, []string{}}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return result, err
	}
	for _, file := range []struct{ name, content string }{
		{"plan.yaml", starterPlan}, {"agents.yaml", starterConfig}, {schema.PlanFile, schema.Plan}, {schema.ConfigFile, schema.Config},
	} {
		path := filepath.Join(dir, file.name)
		switch err := writeNew(path, file.content); {
		case errors.Is(err, fs.ErrExist):
			result.Kept = append(result.Kept, path)
		case err != nil:
			return result, err
		default:
			result.Written = append(result.Written, path)
		}
	}
	return result, nil
}

// writeNew creates a file that must not exist yet. After a failure it removes the partial file, which the next `init` would
// otherwise keep.
func writeNew(path, content string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}
