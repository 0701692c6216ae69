package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"
	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/transport/api"
	"agentsctl/transport/tracker/drivers"
)

func (a *app) configCommand() *cobra.Command {
	// withFile makes a command that takes a valid config file.
	withFile := func(name, short string, use func(context.Context, api.ConfigFile, config.Config) error) *cobra.Command {
		var path string
		cmd := a.command(name, short, "agentsctl config "+name+" -f agents.yaml", func(ctx context.Context, _ []string) error {
			if path == "" {
				return fault.New(fault.Invalid, "no file was named; add -f FILE")
			}
			file, dir, err := readFile(path)
			if err != nil {
				return err
			}
			parsed, err := config.Parse(file, dir, drivers.Products())
			if err != nil {
				return err
			}
			return use(ctx, api.ConfigFile{File: file, Dir: dir}, parsed)
		})
		cmd.Flags().StringVarP(&path, "file", "f", "", "the config `FILE`")
		return cmd
	}
	names := func(c config.Config) string {
		text := strings.TrimSuffix(fmt.Sprintf("terminals: %s; agents: %s; projects: %s", nameAll(c.Terminals), nameAll(c.Agents), nameAll(c.Projects)), "; projects: ")
		var receivers []string
		for _, r := range c.Notify {
			receivers = append(receivers, r.String())
		}
		return strings.TrimSuffix(text+"; notify: "+strings.Join(receivers, ", "), "; notify: ")
	}
	return group("config", "Check, apply and show the configuration",
		withFile("check", "Check a config file, and change nothing", func(_ context.Context, file api.ConfigFile, parsed config.Config) error {
			return show(a, parsed, func(w io.Writer) { fmt.Fprintf(w, "%s is valid (%s)\n", file.File.Name, names(parsed)) })
		}),
		withFile("apply", "Replace the whole configuration, at once", func(ctx context.Context, file api.ConfigFile, _ config.Config) error {
			err := query(ctx, a, api.ApplyConfig, file, func(w io.Writer, c config.Config) { fmt.Fprintf(w, "applied (%s)\n", names(c)) })
			if err == nil {
				a.warnOfNodes(ctx)
			}
			return err
		}),
		a.command("show", "Print the configuration in force, with its defaults", "agentsctl config show > agents.yaml", a.showConfig),
	)
}

func nameAll[T config.Terminal | config.Agent | config.Project](named map[string]T) string {
	return strings.Join(slices.Sorted(maps.Keys(named)), ", ")
}

// showConfig prints YAML that `config apply` accepts.
func (a *app) showConfig(ctx context.Context, _ []string) error {
	current, err := call(ctx, a, api.ShowConfig, api.None{})
	if err != nil {
		return err
	}
	// JSON is valid YAML. Converting from JSON gives the YAML the same field names, in the same order.
	encoded, err := json.Marshal(current)
	if err != nil {
		return err
	}
	var tree yaml.Node
	if err := yaml.Unmarshal(encoded, &tree); err != nil {
		return err
	}
	useBlockStyle(&tree)
	var page strings.Builder
	out := yaml.NewEncoder(&page)
	out.SetIndent(2)
	if err := out.Encode(&tree); err != nil {
		return err
	}
	return show(a, current, func(w io.Writer) { fmt.Fprint(w, page.String()) })
}

func useBlockStyle(node *yaml.Node) {
	node.Style = 0
	for _, child := range node.Content {
		useBlockStyle(child)
	}
}
