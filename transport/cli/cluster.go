package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"agentsctl/domain/fault"
	"agentsctl/domain/identity"
	"agentsctl/transport/api"
)

func (a *app) clusterCommand() *cobra.Command {
	return group("cluster", "Set up and look after a cluster of controllers",
		a.clusterInitCommand(),
		a.command("status", "Show the nodes, the leader, and what needs attention", "agentsctl --context admin.yaml cluster status", a.clusterStatus),
		a.addCommand(),
		a.command("remove NAME", "Take a node out of the cluster, and shut its certificate out", "agentsctl cluster remove c", a.removeNode),
		a.command("transfer [NAME]", "Hand the leadership to another node", "agentsctl cluster transfer\nagentsctl cluster transfer b", a.transfer),
		a.credentialCommand(), a.renewCommand(),
		a.command("backup FILE", "Write a consistent copy of the store, while work goes on", "agentsctl cluster backup nightly.backup", a.backup),
		a.command("restore FILE", "Replace the store with a backup, and take in what the terminals ran since", "agentsctl --context new/admin.yaml cluster restore nightly.backup", a.restore),
		a.recoverCommand(),
	)
}

func addValidity(cmd *cobra.Command, valid *time.Duration) *cobra.Command {
	cmd.Flags().DurationVar(valid, "valid", identity.DefaultValidity, "how long new certificates last")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *valid <= 0 {
			return fmt.Errorf("--valid %s would make certificates that have already expired", *valid)
		}
		return nil
	}
	return cmd
}

// written is the JSON of a command that writes nodes' files.
type written struct {
	Context string            `json:"context"`
	Nodes   map[string]string `json:"nodes"`
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func nodePath(dir string, member identity.Member) string {
	return filepath.Join(dir, member.Name, "node.yaml")
}

func newNode(authority identity.Authority, member identity.Member, valid time.Duration) (identity.NodeFile, error) {
	keys, err := authority.Issue(identity.Subject{Name: member.Name, Role: identity.Node, Host: member.Host()}, time.Now(), valid)
	return identity.NodeFile{Listen: member.Listen(), Data: "data", Keys: keys}, err
}

func (a *app) clusterInitCommand() *cobra.Command {
	var out string
	var valid time.Duration
	cmd := a.command("init NAME=HOST:PORT...", "Write the files of a new cluster",
		"agentsctl cluster init --out cluster a=10.0.0.1:7400 b=10.0.0.2:7400 c=10.0.0.3:7400",
		func(_ context.Context, args []string) error {
			founders, err := parseFounders(args, out)
			if err != nil {
				return err
			}
			files, err := writeCluster(out, founders, valid)
			if err != nil {
				return err
			}
			if len(founders)%2 == 0 {
				fmt.Fprintf(a.stderr, "note: %d nodes outlast no more failures than %d would\n", len(founders), len(founders)-1)
			}
			return show(a, files, func(w io.Writer) {
				fmt.Fprintln(w, "Copy each node's directory to its machine, and start them all, in any order:")
				for _, founder := range founders {
					fmt.Fprintln(w, "  agentsctl server --config", shellWord(files.Nodes[founder.Name]))
				}
				fmt.Fprintf(w, "Then:\n  agentsctl --context %s cluster status\nKeep that file safe: it has the only copy of the key that signs certificates.\n", shellWord(files.Context))
			})
		})
	cmd.Flags().StringVar(&out, "out", "", "write `DIR`/NAME/node.yaml for each node, and DIR/admin.yaml")
	return addValidity(cmd, &valid)
}

func parseFounders(args []string, out string) (founders []identity.Member, err error) {
	if out == "" {
		return nil, fault.New(fault.Invalid, "no directory was named; add --out DIR")
	}
	if len(args) > identity.MaxNodes {
		return nil, fault.New(fault.Invalid, "a cluster has at most %d nodes; three are usual", identity.MaxNodes)
	}
	for _, arg := range args {
		member, err := identity.ParseMember(arg)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(founders, func(other identity.Member) bool { return other.Name == member.Name || other.Address == member.Address }) {
			return nil, fault.New(fault.Invalid, "%s repeats a name or an address; give each node its own", member)
		}
		founders = append(founders, member)
	}
	for _, founder := range founders {
		for _, path := range []string{filepath.Join(out, "admin.yaml"), nodePath(out, founder), filepath.Join(out, founder.Name, "data")} {
			if exists(path) {
				return nil, fault.New(fault.Refused, "%s exists, and may be a cluster's; nothing was written. Choose another --out", path)
			}
		}
	}
	return founders, nil
}

func writeCluster(out string, founders []identity.Member, valid time.Duration) (files written, err error) {
	files = written{filepath.Join(out, "admin.yaml"), map[string]string{}}
	admin := identity.Context{Nodes: founders}
	admin.Authority, admin.AuthorityKey, err = identity.NewAuthority(time.Now())
	if err != nil {
		return files, err
	}
	authority, err := admin.Signer()
	if err == nil {
		admin.Keys, err = authority.Issue(identity.Subject{Name: identity.Founder, Role: identity.Admin}, time.Now(), valid)
	}
	if err != nil {
		return files, err
	}
	for _, founder := range founders {
		node, err := newNode(authority, founder, valid)
		node.Founders, files.Nodes[founder.Name] = founders, nodePath(out, founder)
		if err == nil {
			err = writeNode(files.Nodes[founder.Name], node)
		}
		if err != nil {
			return files, err
		}
	}
	if len(founders) == 1 {
		node := identity.NodeFile{Data: filepath.Join(out, founders[0].Name, "data")}
		if err := errors.Join(os.Mkdir(node.Data, 0o700), os.WriteFile(node.FirstStartFile(), nil, 0o600)); err != nil {
			return files, err
		}
	}
	return files, writeContext(files.Context, admin)
}

func membersOf(status api.Cluster) (members []identity.Member) {
	for _, node := range status.Nodes {
		members = append(members, identity.Member{Name: node.Name, Address: node.Address})
	}
	return members
}

func (a *app) addCommand() *cobra.Command {
	var out string
	var valid time.Duration
	cmd := a.command("add NAME=HOST:PORT", "Add a node, and write its file", "agentsctl --context cluster/admin.yaml cluster add d=10.0.0.4:7400",
		func(ctx context.Context, args []string) error {
			member, err := identity.ParseMember(args[0])
			if err != nil {
				return err
			}
			path := nodePath(cmp.Or(out, filepath.Dir(a.context)), member)
			if err := a.addNode(ctx, member, path, valid); err != nil {
				return err
			}
			return show(a, written{a.context, map[string]string{member.Name: path}}, func(w io.Writer) {
				fmt.Fprintf(w, "added %s, which gets a vote once it has caught up. On its machine:\n  agentsctl server --config %s\n", member.Name, shellWord(path))
			})
		})
	cmd.Flags().StringVar(&out, "out", "", "write `DIR`/NAME/node.yaml (default: beside the context)")
	return addValidity(cmd, &valid)
}

func (a *app) addNode(ctx context.Context, member identity.Member, path string, valid time.Duration) error {
	admin, authority, err := a.signer()
	if err != nil {
		return err
	}
	status, err := call(ctx, a, api.ShowCluster, api.None{})
	if err != nil {
		return err
	}
	members := membersOf(status)
	if data := filepath.Join(filepath.Dir(path), "data"); exists(data) && !slices.Contains(members, member) {
		return fault.New(fault.Refused, "%s is an earlier node's; remove it, or choose another --out", data)
	}
	node, err := newNode(authority, member, valid)
	if err != nil {
		return err
	}
	proof, err := node.Load()
	if err != nil {
		return err
	}
	if _, err := call(ctx, a, api.JoinNode, api.AddNode{Member: member, Key: proof.Key}); err != nil {
		return err
	}
	node.Peers = append(members, member)
	if err := writeNode(path, node); err != nil {
		return fmt.Errorf("the node was added, but its file was not written: %w; remove the node, and add it again with another --out", err)
	}
	a.noteNodes(admin, append(withoutNode(admin.Nodes, member.Name), member))
	return nil
}

func withoutNode(nodes []identity.Member, name string) []identity.Member {
	return slices.DeleteFunc(slices.Clone(nodes), func(node identity.Member) bool { return node.Name == name })
}

// noteNodes rewrites the list of nodes in the context file.
func (a *app) noteNodes(context identity.Context, nodes []identity.Member) {
	context.Nodes = nodes
	if len(nodes) == 0 {
		return
	}
	if err := writeContext(a.context, context); err != nil {
		fmt.Fprintf(a.stderr, "warning: %v; change `nodes` in %s by hand\n", err, a.context)
	}
}

func (a *app) removeNode(ctx context.Context, args []string) error {
	context, err := a.loadContext()
	if err != nil {
		return err
	}
	if err := a.confirm(ctx, "This takes node "+args[0]+" out of the cluster. Its node.yaml and its data will be of no more use."); err != nil {
		return err
	}
	if _, err := call(ctx, a, api.RemoveNode, api.Ref{ID: args[0]}); err != nil {
		return err
	}
	a.noteNodes(context, withoutNode(context.Nodes, args[0]))
	a.client.HangUp()
	return a.clusterStatus(ctx, nil)
}

func (a *app) transfer(ctx context.Context, args []string) error {
	var to api.Ref
	if len(args) > 0 {
		to.ID = args[0]
	}
	// Always name the target, so that a repeated request does not move the leadership a second time.
	status, err := call(ctx, a, api.ShowCluster, api.None{})
	if err != nil {
		return err
	}
	for _, node := range status.Nodes {
		if node.Role == api.Follower && node.Reachable {
			to.ID = cmp.Or(to.ID, node.Name)
		}
	}
	if _, err := call(ctx, a, api.Transfer, to); err != nil {
		return err
	}
	return a.clusterStatus(ctx, nil)
}
