package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"go.yaml.in/yaml/v3"

	"agentsctl/domain/fault"
	"agentsctl/domain/identity"
	"agentsctl/transport/api"
)

func (a *app) loadContext() (identity.Context, error) {
	if a.context == "" {
		return identity.Context{}, fault.New(fault.Invalid, "this is for a cluster; name its admin.yaml with --context, or in $AGENTSCTL_CONTEXT")
	}
	file, _, err := readFile(a.context)
	if err != nil {
		return identity.Context{}, err
	}
	return identity.ParseContext(file)
}

// connect returns the client of the cluster that --context names, or else of the local controller.
func (a *app) connect() (*api.Client, error) {
	if a.client != nil {
		return a.client, nil
	}
	if a.context == "" {
		a.client = api.NewClient(dialOrStart)
		return a.client, nil
	}
	context, err := a.loadContext()
	if err != nil {
		return nil, err
	}
	proof, err := context.Load()
	if err != nil {
		return nil, err
	}
	if time.Now().After(proof.Expires) {
		return nil, fault.New(fault.Refused, "the certificate in %s expired on %s; ask an admin for a new credential or, with the founder's context, run `agentsctl cluster renew`",
			a.context, proof.Expires.Format(time.DateOnly))
	}
	a.client = api.NewClusterClient(context.Nodes, proof.ClientTLS(""))
	a.client.Stale = a.stale
	return a.client, nil
}

// passiveClient is like connect, but its client never starts a controller and never waits for an election.
func (a *app) passiveClient() (*api.Client, error) {
	if a.context != "" {
		a.stale = true
		return a.connect()
	}
	home, err := api.FindHome()
	if err == nil {
		_, err = os.Stat(string(home)) // Dialling would create it.
	}
	return clientOfRunning(home), err
}

// environment returns the variables for runs on the local terminal. A cluster has no local terminal, so it is sent none.
func (a *app) environment() []string {
	if a.context != "" {
		return nil
	}
	return os.Environ()
}

// writePrivateFile atomically and durably replaces a file with one that only its owner can read.
func writePrivateFile(path string, write func(*os.File) error) error {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fault.New(fault.Invalid, "%s is not a file; give the path of one", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w; choose a place that exists and can be written", path, errors.Unwrap(err))
	}
	defer os.Remove(file.Name())
	if err := write(file); err != nil {
		_ = file.Close()
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func writeYAML[File identity.NodeFile | identity.Context](path, comment string, content File) error {
	page := bytes.NewBufferString(comment)
	out := yaml.NewEncoder(page)
	out.SetIndent(2)
	if err := errors.Join(out.Encode(content), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	return writePrivateFile(path, func(file *os.File) error {
		_, err := file.Write(page.Bytes())
		return err
	})
}

func writeContext(path string, context identity.Context) error {
	comment := "# A credential for an agentsctl cluster: agentsctl --context THIS-FILE status\n"
	if context.AuthorityKey != "" {
		comment += "# It has the only copy of the key that signs the cluster's certificates. Keep it safe,\n" +
			"# and for daily use make another with `agentsctl cluster credential`.\n"
	}
	return writeYAML(path, comment, context)
}

func writeNode(path string, node identity.NodeFile) error {
	return writeYAML(path, "# One node of an agentsctl cluster, with its secret key: agentsctl server --config THIS-FILE\n"+
		"# For /healthz, /readyz and /metrics without TLS, add a line such as `metrics: 127.0.0.1:9400`.\n", node)
}
