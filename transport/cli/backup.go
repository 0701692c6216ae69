package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/dustin/go-humanize"

	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/domain/identity"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
)

// backedUp is the JSON of `cluster backup`.
type backedUp struct {
	File  string `json:"file"`
	Bytes int64  `json:"bytes"`
}

// holdsOtherData reports whether a file has content that is no backup.
func (a *app) holdsOtherData(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	return !a.IsBackup(file)
}

func (a *app) backup(ctx context.Context, args []string) error {
	if a.holdsOtherData(args[0]) {
		if err := a.confirm(ctx, args[0]+" is no backup, and this replaces it."); err != nil {
			return err
		}
	}
	size, err := withRetries(ctx, a, func(ctx context.Context, client *api.Client) (size int64, err error) {
		err = writePrivateFile(args[0], func(file *os.File) error {
			size, err = client.Backup(ctx, file)
			return err
		})
		return size, err
	})
	if err != nil {
		return err
	}
	return show(a, backedUp{args[0], size}, func(w io.Writer) { fmt.Fprintf(w, "wrote %s (%s)\n", args[0], humanize.Bytes(uint64(size))) })
}

// restored is the JSON of `cluster restore`.
type restored struct {
	Plans int `json:"plans"`
	// Stranded lists the plans on the terminal `local`, which does not exist in a cluster.
	Stranded []string `json:"stranded"`
	// Unscanned are the terminals that could not be asked what ran there since the backup.
	Unscanned []string `json:"unscanned"`
}

func (a *app) restore(ctx context.Context, args []string) error {
	file, err := os.Open(args[0])
	if err != nil {
		return fault.New(fault.Invalid, "%v; give a file that `agentsctl cluster backup` wrote", err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return errors.Join(fault.New(fault.Invalid, "%s is not a file; give one that `agentsctl cluster backup` wrote", args[0]), err)
	}
	plans, err := call(ctx, a, api.ListPlans, api.None{})
	if err != nil {
		return err
	}
	if err := a.confirm(ctx, fmt.Sprintf("This replaces the whole store, with its config and %s, by %s.\n"+
		"The controller that it was taken from will be refused by each terminal that this one reaches.", plan.Count(len(plans), "plan"), args[0])); err != nil {
		return err
	}
	if _, err := withRetries(ctx, a, func(ctx context.Context, client *api.Client) (api.None, error) {
		return api.None{}, client.Restore(ctx, io.NewSectionReader(file, 0, info.Size()))
	}); err != nil {
		return err
	}
	unscanned, err := a.awaitScans(ctx)
	if err != nil {
		return err
	}
	if plans, err = call(ctx, a, api.ListPlans, api.None{}); err != nil {
		return err
	}
	result := restored{len(plans), []string{}, unscanned}
	for _, p := range plans {
		if a.context != "" && p.Terminal == config.Local && p.State != plan.Applied && p.State != plan.Cancelled {
			result.Stranded = append(result.Stranded, p.ID)
		}
	}
	a.warnOfNodes(ctx)
	return show(a, result, func(w io.Writer) {
		fmt.Fprintf(w, "restored %s; `agentsctl events` says what was taken in from after the backup\n", plan.Count(len(plans), "plan"))
		if len(unscanned) > 0 {
			fmt.Fprintf(w, "These terminals were not reached, and their plans wait until they are: %s\n", plan.NameSome(unscanned))
		}
		if len(result.Stranded) > 0 {
			fmt.Fprintf(w, "These ran on the terminal `local`, which a cluster lacks, and can go on only where they were: %s\n", plan.NameSome(result.Stranded))
		}
	})
}

// awaitScans waits until every reachable terminal has reported its runs. It returns the terminals that could not be asked.
func (a *app) awaitScans(ctx context.Context) ([]string, error) {
	for {
		status, err := call(ctx, a, api.ShowStatus, api.None{})
		unscanned, pending := []string{}, false
		for _, t := range status.Terminals {
			if t.Unscanned {
				unscanned = append(unscanned, t.Name)
				pending = pending || t.Concurrency > 0 && !slices.Contains(status.Down, t.Name) && !status.Controller.Superseded
			}
		}
		if err != nil || !pending {
			return unscanned, err
		}
		if err := sleep(ctx, batchPause); err != nil {
			return nil, err
		}
	}
}

// warnOfNodes prints the cluster's warnings. It is called after a change of the config, which may name files that some node
// lacks.
func (a *app) warnOfNodes(ctx context.Context) {
	status, _ := call(ctx, a, api.ShowCluster, api.None{}) // An error is ignored: `status` shows the same warnings.
	for _, warning := range status.Warnings {
		a.tell("warning:", warning)
	}
	for _, node := range status.Nodes {
		if !node.Reachable {
			fmt.Fprintf(a.stderr, "warning: node %s did not answer, so it is not known whether it can read the config's key files\n", node.Name)
		}
	}
}

func readNode(path string) (identity.NodeFile, error) {
	file, dir, err := readFile(path)
	if err != nil {
		return identity.NodeFile{}, err
	}
	return identity.ParseNode(file, dir)
}
