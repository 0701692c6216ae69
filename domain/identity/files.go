package identity

import (
	"cmp"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"agentsctl/domain/document"
	"agentsctl/domain/fault"
)

// A name becomes part of a host name and of a path.
var namePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,39}$`)

// CheckName validates the name of a node or a credential.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return fault.New(fault.Invalid, "%q cannot be a name; use up to 40 lower-case letters, digits, `_` and `-`", name)
	}
	return nil
}

// MaxNodes bounds a cluster.
const MaxNodes = 9

// Member is a node, and where the others reach it.
type Member struct {
	Name    string `json:"name"`
	Address string `json:"address"`
}

func (m Member) String() string { return m.Name + "=" + m.Address }

// MarshalYAML writes what ParseMember reads.
func (m Member) MarshalYAML() (any, error) { return m.String(), nil }

// ParseMember reads NAME=HOST:PORT.
func ParseMember(text string) (Member, error) {
	name, address, found := strings.Cut(text, "=")
	if host, _, ok := splitAddress(address); !found || !ok || host == "" {
		return Member{}, fault.New(fault.Invalid, "%q is not a node; write NAME=HOST:PORT, such as a=10.0.0.1:7400", text)
	}
	return Member{name, address}, CheckName(name)
}

func splitAddress(address string) (host, port string, ok bool) {
	parsed, err := url.Parse("//" + address)
	if err != nil || parsed.Host != address {
		return "", "", false
	}
	number, _ := strconv.Atoi(parsed.Port())
	return parsed.Hostname(), parsed.Port(), number > 0 && number < 1<<16
}

// Host leaves out the port.
func (m Member) Host() string {
	host, _, _ := splitAddress(m.Address)
	return host
}

// Listen returns the node's default listening address. That is its own address if that is on loopback. Otherwise it is every
// interface, since the node's address may be a name or lead through NAT.
func (m Member) Listen() string {
	host, port, _ := splitAddress(m.Address)
	if host == "localhost" || host == "::1" || strings.HasPrefix(host, "127.") {
		return m.Address
	}
	return ":" + port
}

// DefaultElectionTimeout is how long a leader may be silent.
const DefaultElectionTimeout = 700 * time.Millisecond

// NodeFile is the content of a node.yaml. The node's name comes from its certificate.
type NodeFile struct {
	Listen string `yaml:"listen"`
	// Data is a directory.
	Data string `yaml:"data"`
	// Metrics is where health checks and metrics are served without TLS; nowhere if it is empty.
	Metrics string `yaml:"metrics,omitempty"`
	// Founders start the cluster together. A node that is not among them only joins it.
	Founders []Member `yaml:"founders,omitempty"`
	// Peers are further members, which a node with an empty Data asks for the cluster. The node itself is in Founders or in
	// Peers, and that entry gives its address.
	Peers []Member `yaml:"peers,omitempty"`
	// Routes are addresses at which this node reaches other nodes, in place of those nodes' own addresses.
	Routes          []Member      `yaml:"routes,omitempty"`
	ElectionTimeout time.Duration `yaml:"election_timeout,omitempty"`
	// SnapshotEvery is the number of log entries between snapshots. As many entries are kept in the log after a snapshot.
	SnapshotEvery int `yaml:"snapshot_every,omitempty"`
	Keys          `yaml:",inline"`
}

// FirstStartFile returns the path of the file whose presence says that a cluster's only founder has never run.
func (n NodeFile) FirstStartFile() string { return filepath.Join(n.Data, "first-start") }

// Context is a client's file.
type Context struct {
	Nodes []Member `yaml:"nodes"`
	Keys  `yaml:",inline"`
	// AuthorityKey is set only in the founder's context.
	AuthorityKey string `yaml:"authority_key,omitempty"`
}

func readMember(v document.Value) Member {
	member, err := ParseMember(v.NonBlankText())
	if err != nil {
		v.Failf("%v", err)
	}
	return member
}

func readListen(v document.Value) string {
	address := v.NonBlankText()
	if _, _, ok := splitAddress(address); !ok {
		v.Failf("%q is not an address to listen on; write HOST:PORT, or \":PORT\" for every interface", address)
	}
	return address
}

// read reads the keys along with a file's other fields, and returns the certificate's holder.
func (k *Keys) read(top document.Value, fields document.Fields) Holder {
	fields["authority"] = func(v document.Value) { k.Authority = v.NonBlankText() }
	fields["certificate"] = func(v document.Value) { k.Certificate = v.NonBlankText() }
	fields["key"] = func(v document.Value) { k.Key = v.NonBlankText() }
	top.Read(fields)
	proof, err := k.Load()
	if top.Valid() && err != nil {
		top.Failf("%v; use the file as `agentsctl cluster` wrote it", err)
	}
	return proof.Holder
}

// ParseNode reads a node.yaml that is in dir.
func ParseNode(file document.File, dir string) (n NodeFile, err error) {
	err = document.Read(file, func(top document.Value) {
		holder := n.read(top, document.Fields{
			"listen":           func(v document.Value) { n.Listen = readListen(v) },
			"metrics":          func(v document.Value) { n.Metrics = readListen(v) },
			"data":             func(v document.Value) { n.Data = v.NonBlankText() },
			"founders":         func(v document.Value) { n.Founders = document.List(v, readMember) },
			"peers":            func(v document.Value) { n.Peers = document.List(v, readMember) },
			"routes":           func(v document.Value) { n.Routes = document.List(v, readMember) },
			"election_timeout": func(v document.Value) { n.ElectionTimeout = max(v.Duration(), 50*time.Millisecond) },
			"snapshot_every":   func(v document.Value) { n.SnapshotEvery = v.Int(10, 1_000_000) },
			"nodes":            func(v document.Value) { v.Failf("this is a client's context; give `server --config` a node.yaml") },
			"authority_key":    func(document.Value) {},
		})
		switch {
		case !top.Valid():
		case holder.Role != Node:
			top.Failf("the certificate is a client's; use the node.yaml that `agentsctl cluster` wrote")
		case n.Listen == "" || !slices.ContainsFunc(slices.Concat(n.Founders, n.Peers), func(m Member) bool { return m.Name == holder.Name }):
			top.Failf("a node needs `listen`, and its own name among `founders` or `peers`; put back what `agentsctl cluster` wrote")
		}
	})
	n.Data = cmp.Or(n.Data, "data")
	if !filepath.IsAbs(n.Data) {
		n.Data = filepath.Join(dir, n.Data)
	}
	n.ElectionTimeout = cmp.Or(n.ElectionTimeout, DefaultElectionTimeout)
	return n, err
}

// ParseContext reads a client's file.
func ParseContext(file document.File) (c Context, err error) {
	err = document.Read(file, func(top document.Value) {
		for _, entry := range top.Entries() {
			if entry.Key.Text() == "listen" {
				entry.Key.Failf("this is a node's file; give --context a client's, such as admin.yaml")
				return
			}
		}
		c.read(top, document.Fields{
			"nodes":         func(v document.Value) { c.Nodes = document.List(v, readMember) },
			"authority_key": func(v document.Value) { c.AuthorityKey = v.NonBlankText() },
		})
		if top.Valid() && len(c.Nodes) == 0 {
			top.Failf("the context names no node; add `nodes: [NAME=HOST:PORT]`")
		}
	})
	return c, err
}

// Signer returns the cluster's authority, if this context has its key.
func (c Context) Signer() (Authority, error) {
	authority, err := LoadAuthority(c.Authority, c.AuthorityKey)
	if err != nil {
		return authority, fault.New(fault.Refused, "this context cannot sign certificates; use the admin.yaml that `cluster init` wrote, which has the authority's key")
	}
	return authority, nil
}
