package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"agentsctl/transport/api"
)

func (a *app) recoverCommand() *cobra.Command {
	var path string
	cmd := a.command("recover", "Recover a damaged store, or rebuild a quorum from one stopped node when most are lost for good",
		"agentsctl cluster recover\nagentsctl cluster recover --config a/node.yaml",
		func(ctx context.Context, _ []string) error {
			if path == "" {
				return a.recoverLocal(ctx)
			}
			return a.recoverMember(ctx, path)
		})
	cmd.Flags().StringVar(&path, "config", "", "the survivor's node.yaml `FILE` (default: the local controller)")
	return cmd
}

func (a *app) recoverLocal(ctx context.Context) error {
	home, err := api.FindHome()
	if err != nil {
		return err
	}
	survivor, err := a.RecoverLocal(home, func(found api.Survivor) error {
		fmt.Fprintln(a.stderr, describeDamage(found))
		return a.confirm(ctx, "This builds a new store from what can be read, and keeps the damaged one beside it.")
	})
	if err != nil {
		return err
	}
	return show(a, survivor, func(w io.Writer) {
		fmt.Fprintf(w, "recovered. The damaged store is in %s; remove that when all is well.\n", survivor.Kept)
	})
}

func (a *app) recoverMember(ctx context.Context, path string) error {
	node, err := readNode(path)
	if err != nil {
		return err
	}
	survivor, err := a.Recover(node, func(found api.Survivor) error {
		if found.Damage != "" {
			fmt.Fprintln(a.stderr, describeDamage(found))
		}
		fmt.Fprintln(a.stderr, describeLoss(found))
		return a.confirm(ctx, "This makes "+found.Name+" the cluster's only voter.")
	})
	if err != nil {
		return err
	}
	return show(a, survivor, func(w io.Writer) {
		fmt.Fprintf(w, "recovered. Start this node: agentsctl server --config %s\n"+
			"Each of the others joins again once it is started with an empty data directory; or remove it.\n", shellWord(path))
		if survivor.Kept != "" {
			fmt.Fprintf(w, "The damaged store is in %s; remove that when all is well.\n", survivor.Kept)
		}
	})
}

func describeDamage(s api.Survivor) string {
	switch {
	case s.LastIndex == 0:
		return s.Damage + ".\nNothing can be read, so the new store is empty. If you have a backup, then afterwards: agentsctl cluster restore FILE"
	case s.Lost == 0:
		return s.Damage + ".\nEvery write that it is known to have made can be recovered."
	}
	return fmt.Sprintf("%s.\nThe last %d of its %d writes are lost, with the plans that they made and the commands that they carried out.\n"+
		"Runs are not: they are taken in from the terminals.", s.Damage, s.Lost, s.LastIndex+s.Lost)
}

func describeLoss(s api.Survivor) string {
	last := ""
	if !s.LastWrite.IsZero() {
		last = ", of " + s.LastWrite.Local().Format(time.DateTime+" MST")
	}
	return fmt.Sprintf("The last entry that %s has is number %d%s. What the others committed after it is lost:\n"+
		"plans made, commands given, and changes to the config or to credentials, revocations too.\n"+
		"Runs are not: they are taken in from the terminals. A last write that was never confirmed may now take effect.\n"+
		"If another of %v survives with a later entry, recover from that one instead.", s.Name, s.LastIndex, last, s.Members)
}
