package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"agentsctl/domain/fault"
	"agentsctl/domain/identity"
	"agentsctl/transport/api"
)

func (a *app) signer() (identity.Context, identity.Authority, error) {
	admin, err := a.loadContext()
	if err != nil {
		return admin, identity.Authority{}, err
	}
	authority, err := admin.Signer()
	return admin, authority, err
}

func (a *app) credentialCommand() *cobra.Command {
	var role, out string
	var revoke bool
	var valid time.Duration
	cmd := a.command("credential [NAME]", "Issue, revoke or list the credentials of clients",
		"agentsctl cluster credential ci --role viewer --out ci.yaml\nagentsctl cluster credential ci --revoke\nagentsctl cluster credential",
		func(ctx context.Context, args []string) error {
			switch subject := (identity.Subject{Role: identity.Role(role)}); {
			case len(args) == 0 && !revoke && out == "":
				return query(ctx, a, api.ListCredentials, api.None{}, writeCredentials)
			case len(args) == 0:
				return fault.New(fault.Invalid, "no credential was named; add its NAME")
			case revoke:
				return a.revoke(ctx, args[0])
			case out == "" || subject.Role != identity.Admin && subject.Role != identity.Viewer:
				return fault.New(fault.Invalid, "to issue a credential, add --role admin or --role viewer, and --out FILE")
			default:
				subject.Name = args[0]
				return a.issue(ctx, subject, out, valid)
			}
		})
	cmd.Long = cmd.Short + ".\n\nIssuing one again renews it: its earlier files work until they expire. Revoking ends them all."
	cmd.Flags().StringVar(&role, "role", "", "`admin` changes things; viewer only reads")
	cmd.Flags().StringVar(&out, "out", "", "write the new context to `FILE`")
	cmd.Flags().BoolVar(&revoke, "revoke", false, "end the credential, at once")
	cmd.MarkFlagsMutuallyExclusive("revoke", "out")
	return addValidity(cmd, &valid)
}

func (a *app) issue(ctx context.Context, subject identity.Subject, out string, valid time.Duration) error {
	admin, authority, err := a.signer()
	if err := errors.Join(identity.CheckName(subject.Name), err); err != nil {
		return err
	}
	if exists(out) {
		return fault.New(fault.Refused, "%s exists, and may hold a key; choose another --out", out)
	}
	issued := identity.Context{Nodes: admin.Nodes}
	issued.Keys, err = authority.Issue(subject, time.Now(), valid)
	if err != nil {
		return err
	}
	proof, err := issued.Load()
	if err != nil {
		return err
	}
	credential, err := call(ctx, a, api.GrantCredential, proof.Holder)
	if err == nil {
		err = writeContext(out, issued)
	}
	if err != nil {
		return err
	}
	return show(a, credential, func(w io.Writer) {
		fmt.Fprintf(w, "wrote %s: %s is %s until %s\n", out, subject.Name, subject.Role, proof.Expires.Format(time.DateOnly))
	})
}

func (a *app) revoke(ctx context.Context, name string) error {
	if err := a.confirm(ctx, "This ends every context that was issued as "+name+"."); err != nil {
		return err
	}
	return query(ctx, a, api.RevokeCredential, api.Ref{ID: name}, func(w io.Writer, c identity.Credential) { fmt.Fprintln(w, "revoked", c.Name) })
}

func writeCredentials(w io.Writer, credentials []identity.Credential) {
	rows := [][]string{{"NAME", "ROLE", "UNTIL"}, {identity.Founder, string(identity.Admin), "(the founder)"}}
	for _, c := range credentials {
		rows = append(rows, []string{c.Name, string(c.Role), map[bool]string{true: "revoked", false: c.Expires.Format(time.DateOnly)}[c.Revoked]})
	}
	table(w, rows)
}

// renewal is the JSON of `cluster renew`.
type renewal struct {
	Renewed []string  `json:"renewed"`
	Expires time.Time `json:"expires"`
}

func (a *app) renewCommand() *cobra.Command {
	var valid time.Duration
	cmd := a.command("renew", "Renew the certificates of every node, and the founder's, while the cluster runs", "agentsctl --context admin.yaml cluster renew",
		func(ctx context.Context, _ []string) error {
			admin, authority, err := a.signer()
			if err != nil {
				return err
			}
			now := time.Now()
			admin.Certificate, err = authority.Renew(admin.Certificate, now, valid)
			if err != nil {
				return err
			}
			if err := writeContext(a.context, admin); err != nil {
				return err
			}
			proof, err := admin.Load()
			if err != nil {
				return err
			}
			// If the certificates have expired, there is no cluster to ask.
			status, _ := api.ShowCluster.Call(ctx, api.NewClusterClient(admin.Nodes, proof.ClientTLS("")), api.None{})
			nodes := slices.DeleteFunc(membersOf(status), func(m identity.Member) bool { return len(withoutNode(admin.Nodes, m.Name)) < len(admin.Nodes) })
			done := renewal{[]string{}, proof.Expires}
			for _, node := range slices.Concat(admin.Nodes, nodes) {
				if failed := renewNode(ctx, proof, node, func(old string) (string, error) { return authority.Renew(old, now, valid) }); failed != nil {
					err = errors.Join(err, fault.New(fault.Failed, "node %s was not renewed; run this again when it is up: %v", node.Name, failed))
				} else {
					done.Renewed = append(done.Renewed, node.Name)
				}
			}
			return errors.Join(show(a, done, func(w io.Writer) {
				fmt.Fprintf(w, "renewed %s and the nodes %s until %s\n", a.context, cmp.Or(strings.Join(done.Renewed, ", "), "(none)"), proof.Expires.Format(time.DateOnly))
			}), err)
		})
	return addValidity(cmd, &valid)
}

// renewNode re-signs the certificate that the node presents, so the node's private key never leaves the node.
func renewNode(ctx context.Context, proof identity.Proof, node identity.Member, sign func(string) (string, error)) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	settings := proof.ClientTLSEvenIfExpired(node.Name)
	conn, err := (&tls.Dialer{Config: settings}).DialContext(ctx, "tcp", node.Address)
	if err != nil {
		return err
	}
	defer conn.Close()
	secured, _ := conn.(*tls.Conn)
	renewed, err := sign(identity.EncodeCertificate(secured.ConnectionState().PeerCertificates[0]))
	if err != nil {
		return err
	}
	return api.NewClusterClient([]identity.Member{node}, settings).Renew(ctx, renewed)
}
