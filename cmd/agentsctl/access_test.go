package main

import (
	"crypto/tls"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"agentsctl/deploy/testbed"
)

// holding returns the settings of a client that shows the certificate in a file, if one is
// named, and believes any server.
func holding(t *testing.T, b *testbed.Bed, file string, protocols ...string) *tls.Config {
	t.Helper()
	config := &tls.Config{InsecureSkipVerify: true, NextProtos: protocols}
	if file == "" {
		return config
	}
	var keys struct{ Certificate, Key string }
	if err := yaml.Unmarshal([]byte(b.Read(file)), &keys); err != nil {
		t.Fatal(err)
	}
	pair, err := tls.X509KeyPair([]byte(keys.Certificate), []byte(keys.Key))
	if err != nil {
		t.Fatal(err)
	}
	// Not Certificates, which would hold back one that the server has not asked for.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	return config
}

// post returns the status and body of the answer, or the error.
func post(config *tls.Config, n *testbed.Node, path, caller string) string {
	request, _ := http.NewRequest(http.MethodPost, "https://"+n.Address+path, strings.NewReader("{}"))
	request.Header.Set("Agentsctl-Caller", caller)
	response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.Status + " " + string(body)
}

func TestOnlyThisClustersCertificatesGetIn(t *testing.T) {
	b, c := newCluster(t)
	other, n := b.InitCluster("other"), c.Nodes[0]
	contains(t, post(holding(t, b, c.Context), n, "/v1/plan/list", ""), "200 OK []")
	// The node closes at once, so its reason may be overtaken by a reset.
	for _, file := range []string{"", other.Context, other.Nodes[0].File()} {
		if answer := post(holding(t, b, file), n, "/v1/plan/list", ""); !strings.Contains(answer, "tls: ") && !strings.Contains(answer, "reset") && !strings.Contains(answer, "broken pipe") {
			t.Errorf("%q: %s", file, answer)
		}
	}
	contains(t, post(holding(t, b, c.Nodes[1].File()), n, "/v1/plan/list", ""), "not a client's")
	misled := b.Write("misled.yaml", strings.ReplaceAll(b.Read(other.Nodes[0].Context()), other.Nodes[0].Address, n.Address))
	exits(t, b.Run("plan", "list", "--context", misled), 1, "another cluster's")
}

func TestOnlyANodeSpeaksRaft(t *testing.T) {
	b, c := newCluster(t)
	speak := func(file string) error {
		conn, err := tls.Dial("tcp", c.Nodes[0].Address, holding(t, b, file, "agentsctl-raft/"))
		if err != nil {
			return err
		}
		defer conn.Close()
		// Raft answers a call of an unknown type by closing, and TLS a certificate by an alert.
		_, _ = conn.Write([]byte{0xff})
		_, err = conn.Read(make([]byte, 1))
		return err
	}
	equal(t, "a node", speak(c.Nodes[1].File()), io.EOF)
	if err := speak(c.Context); err == nil || err == io.EOF { //nolint:errorlint // Raft's close is the bare value.
		t.Errorf("an admin: %v", err)
	}
	contains(t, post(holding(t, b, c.Context), c.Nodes[0], "/node/join", ""), "403", "only a node")
}

func TestAViewerOnlyReadsAndARevokedCredentialDoesNothing(t *testing.T) {
	b, c := newCluster(t)
	b.Configure(someTerminal)
	b.Must("cluster", "credential", "watcher", "--role", "viewer", "--out", "watcher.yaml")
	b.Must("cluster", "credential", "ci", "--role", "admin", "--out", "ci.yaml")
	exits(t, note(b, "allowed", "--context", "ci.yaml"), 0)
	contains(t, b.Must("events", "--context", "watcher.yaml").Stdout, "(by ci) created", "(by admin) issued the credential ci")
	for _, args := range [][]string{{"plan", "create", "allowed.yaml"}, {"config", "apply", "-f", "agents.yaml"}, {"cluster", "backup", "stolen"}, {"cluster", "transfer"}, {"plan", "shell", "any"}, {"cluster", "credential", "ci", "--revoke", "--yes"}} {
		exits(t, b.Run(append(args, "--context", "watcher.yaml")...), 1, "a viewer's")
	}
	exits(t, b.Run("cluster", "credential", "more", "--role", "admin", "--out", "more.yaml", "--context", "ci.yaml"), 1, "cannot sign")
	for _, n := range c.Nodes {
		contains(t, post(holding(t, b, "watcher.yaml"), n, "/v1/plan/pause", `{"name":"admin","role":"admin","expires":"2999-01-01T00:00:00Z"}`), "a viewer's")
	}

	b.Must("cluster", "credential", "ci", "--role", "admin", "--out", "renewed.yaml")
	equal(t, "with both of its files", notes(b, "--context", "ci.yaml")+notes(b, "--context", "renewed.yaml"), "allowedallowed")
	b.Must("cluster", "credential", "ci", "--revoke", "--yes")
	b.Must("cluster", "credential", "ci", "--role", "admin", "--out", "successor.yaml")
	for _, n := range c.Nodes {
		contains(t, post(holding(t, b, "ci.yaml"), n, "/v1/plan/list", "")+post(holding(t, b, "renewed.yaml"), n, "/v1/status", ""), "revoked")
	}
	exits(t, b.Run("status", "--context", "renewed.yaml"), 1, "revoked")
	equal(t, "its successor", notes(b, "--context", "successor.yaml"), "allowed")
}

func TestCertificatesAreWarnedOfAndRenewedWithNoElection(t *testing.T) {
	b := newBed(t)
	c := b.InitCluster("cluster", "--valid", "24h").Start()
	warnings := strings.Join(c.Status().Warnings, "\n")
	equal(t, "warnings", strings.Count(warnings, "agentsctl cluster renew"), 4)
	leader := c.Leader()
	term := leader.Metric("agentsctl_raft_term")
	obey(t, b, warnings, "cluster renew")
	equal(t, "warnings", len(c.Status().Warnings), 0)
	equal(t, "the term", leader.Metric("agentsctl_raft_term"), term)
	leader.Stop()
	leader.Start()
	c.UntilWhole()
	equal(t, "warnings after a restart", len(c.Status().Warnings), 0)
}

func TestAClusterWhoseCertificatesHaveExpiredIsRenewedToo(t *testing.T) {
	b := newBed(t)
	c, made := b.InitCluster("cluster", "--valid", "1ms"), time.Now()
	b.Until("they have expired", func() bool { return time.Since(made) > time.Millisecond })
	for _, n := range c.Nodes {
		n.Start()
	}
	b.UseContext(c.Context)
	refused := b.Run("status")
	exits(t, refused, 1, "expired")
	c.Nodes[0].UntilPrinted("`agentsctl cluster renew`")
	obey(t, b, refused.Stderr, "cluster renew")
	c.UntilWhole()
}
