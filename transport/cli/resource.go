package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"agentsctl/domain/container"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
)

func (a *app) resourceCommand() *cobra.Command {
	return group("resource", "Look after devcontainers, other containers and checkouts",
		a.addResourceCommand(), a.listResourcesCommand(),
		a.command("show NAME", "Show a resource, and each state that it has been in", "agentsctl resource show local/api",
			func(ctx context.Context, args []string) error {
				return query(ctx, a, api.ShowResource, api.Ref{ID: args[0]}, writeResource)
			}),
		a.execCommand(),
		a.manageCommand(container.Stop, "Stop a running devcontainer", "Stopped"),
		a.manageCommand(container.Rebuild, "Make a devcontainer that is stopped or has failed anew, and start it", "Rebuilt"),
		a.manageCommand(container.Remove, "Remove a resource, and its devcontainer; its directory stays", "Removed"),
	)
}

func (a *app) addResourceCommand() *cobra.Command {
	var request api.AddResource
	cmd := a.command("add TYPE NAME", "Add a git-checkout, a devcontainer-instance or a container-instance",
		"agentsctl resource add devcontainer-instance local/api --location ./api\nagentsctl resource add container-instance build1/db --location postgres --terminal build1",
		func(ctx context.Context, args []string) (err error) {
			request.Type, request.Name = container.Type(args[0]), args[1]
			request.Dir, err = os.Getwd()
			if err != nil {
				return err
			}
			return query(ctx, a, api.CreateResource, request, func(w io.Writer, r api.Resource) { fmt.Fprintf(w, "Added %s (%s) on %s\n", r.Name, r.Type, r.Terminal) })
		})
	cmd.Flags().StringVar(&request.Location, "location", "", "its directory or git URL or, for a container-instance, the engine's name for it")
	cmd.Flags().StringVar(&request.Terminal, "terminal", "", "it is on the terminal `NAME`, not on this machine")
	return cmd
}

func (a *app) listResourcesCommand() *cobra.Command {
	var request api.ListResources
	cmd := a.command("list", "List the resources, and the containers of sandboxes", "agentsctl resource list\nagentsctl resource list --session nightly",
		func(ctx context.Context, _ []string) error {
			return query(ctx, a, api.ListAllResources, request, writeResources)
		})
	cmd.Flags().StringVar(&request.Session, "session", "", "list only those that closing the session `NAME` would stop")
	return cmd
}

var manageWarnings = map[container.Verb]string{
	container.Stop:    "This stops the container of %s, and whatever runs in it.",
	container.Rebuild: "This replaces the container of %s. What it holds outside its folder is lost, such as agents' threads.",
	container.Remove:  "This removes the resource %s, and any container that was made for it.",
}

func (a *app) manageCommand(verb container.Verb, short, done string) *cobra.Command {
	request := api.ResourceAction{Verb: verb}
	cmd := a.command(string(verb)+" NAME", short, "agentsctl resource "+string(verb)+" local/api",
		func(ctx context.Context, args []string) error {
			request.Intent, request.Env = newIntent(args[0]), a.environment()
			r, err := call(ctx, a, api.PreviewManage, request)
			if err != nil {
				return err
			}
			what := fmt.Sprintf(manageWarnings[verb], r.Name)
			if request.AcceptConfig {
				what += "\nIts configuration, as it now is in " + r.Location + ", can then run any command on " + r.Terminal + "."
			}
			if len(r.Users) > 0 {
				what += "\nIt is in use by " + plan.NameSome(r.Users) + "."
			}
			if err := a.confirm(ctx, what); err != nil {
				return err
			}
			managed, err := callUntilDone(ctx, a, api.ManageResource, request)
			if err != nil {
				return err
			}
			say := func(w io.Writer) {
				fmt.Fprintln(w, done, r.Name)
				if verb == container.Rebuild {
					writeIgnored(w, managed.Resource)
				}
			}
			if verb == container.Remove {
				return show(a, deletion{ID: r.Name, Deleted: true}, say)
			}
			return show(a, managed.Resource, say)
		})
	if verb == container.Rebuild {
		cmd.Flags().BoolVar(&request.AcceptConfig, "accept-config", false, "use the configuration that its folder has now, which an agent may have changed")
	}
	if verb == container.Remove {
		cmd.Flags().BoolVar(&request.RecordsOnly, "records-only", false, "leave its container on the terminal, as when that is gone")
	}
	return cmd
}

func writeResources(w io.Writer, resources []api.Resource) {
	if len(resources) == 0 {
		fmt.Fprintln(w, "There are none. To add a resource: agentsctl resource add --help")
		return
	}
	rows := [][]string{{"NAME", "TYPE", "TERMINAL", "STATE", "CONTAINER", "SESSION", "LOCATION"}}
	for _, r := range resources {
		rows = append(rows, []string{r.Name, string(r.Type), r.Terminal, string(r.State), fmt.Sprintf("%.12s", cmp.Or(r.ContainerID, "-")), cmp.Or(r.Session, "-"), r.Location})
	}
	table(w, rows)
}

func writeIgnored(w io.Writer, r api.Resource) {
	if r.IgnoredConfig != "" {
		fmt.Fprintf(w, "\n%s\n", container.IgnoredNotice(r.Name, r.IgnoredConfig))
	}
}

func writeResource(w io.Writer, r api.Resource) {
	fields(w, [][]string{
		{"Name:", r.Name}, {"Type:", string(r.Type)}, {"Terminal:", r.Terminal}, {"Location:", r.Location}, {"State:", string(r.State)},
		{"Container:", r.ContainerID}, {"Image:", r.Image}, {"User:", r.RemoteUser}, {"Folder:", r.RemoteFolder},
		{"Session:", r.Session}, {"Used by:", plan.NameSome(r.Users)},
	})
	writeIgnored(w, r)
	if r.Error != "" {
		fmt.Fprintf(w, "\n%s\n", indent(r.Error))
	}
	for i, t := range r.Transitions {
		if i == 0 {
			fmt.Fprintln(w)
		}
		fmt.Fprintf(w, "%s  %s -> %s\n", t.At.Local().Format(time.DateTime), t.From, t.To)
	}
}
