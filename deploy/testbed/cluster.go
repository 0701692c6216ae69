package testbed

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

// Cluster is controllers that are processes of their own, each on a loopback address.
type Cluster struct {
	bed *Bed
	// Dir is what `cluster init` wrote, and Context its admin.yaml.
	Dir, Context string
	Nodes        []*Node
}

// Node is a member of a Cluster.
type Node struct {
	cluster       *Cluster
	Name, Address string
	Monitor
	// Process is the last one started.
	*Process
	// Links are its ways to the others, by name, once the cluster is Wired.
	Links map[string]*Link
	// Disk holds its data, if that is OnDisk.
	Disk *Disk
}

// freeHost returns a loopback address that nothing else uses, so that no port need be guessed.
func (b *Bed) freeHost() string {
	if runtime.GOOS != "linux" {
		b.t.Skip("only Linux has a whole network of loopback addresses")
	}
	return fmt.Sprintf("127.%d.%d.%d", 2+rand.N(250), rand.N(256), 1+rand.N(254))
}

func (c *Cluster) newNode(name string) *Node {
	host := c.bed.freeHost()
	n := &Node{cluster: c, Name: name, Address: host + ":7400", Monitor: Monitor{c.bed, host + ":9400"}}
	c.Nodes = append(c.Nodes, n)
	return n
}

// InitCluster writes the files of the nodes a, b and c, and starts none.
func (b *Bed) InitCluster(dir string, flags ...string) *Cluster {
	b.t.Helper()
	return b.InitClusterOf([]string{"a", "b", "c"}, dir, flags...)
}

// InitClusterOf is InitCluster with other founders.
func (b *Bed) InitClusterOf(names []string, dir string, flags ...string) *Cluster {
	b.t.Helper()
	c := &Cluster{bed: b, Dir: b.Path(dir), Context: b.Path(dir + "/admin.yaml")}
	args := append([]string{"cluster", "init", "--out", c.Dir}, flags...)
	for _, name := range names {
		args = append(args, name+"="+c.newNode(name).Address)
	}
	b.Must(args...)
	for _, n := range c.Nodes {
		n.Set("metrics: " + n.Metrics)
	}
	b.t.Cleanup(func() {
		for _, n := range c.Nodes {
			if b.t.Failed() && n.Process != nil {
				log := n.Output()
				b.t.Logf("the end of node %s's log:\n%s", n.Name, log[max(0, len(log)-3000):])
			}
		}
	})
	return c
}

// Start starts every node, has the bed's commands use the cluster, and waits until it is whole.
func (c *Cluster) Start() *Cluster {
	c.bed.t.Helper()
	for _, n := range c.Nodes {
		n.Start()
	}
	c.bed.UseContext(c.Context)
	c.UntilWhole()
	return c
}

// UseContext has the bed's commands use a cluster or, given "", the local controller.
func (b *Bed) UseContext(file string) {
	const variable = "AGENTSCTL_CONTEXT="
	b.Env = append(slices.DeleteFunc(slices.Clone(b.Env), func(pair string) bool { return strings.HasPrefix(pair, variable) }), variable+file)
}

// Wire has each node reach each other through a Link of its own. It comes before Start.
func (c *Cluster) Wire() *Cluster {
	for _, from := range c.Nodes {
		var routes []string
		from.Links = map[string]*Link{}
		for _, to := range c.Others(from) {
			from.Links[to.Name] = c.bed.link(to.Address)
			routes = append(routes, fmt.Sprintf("%s=127.0.0.1:%d", to.Name, from.Links[to.Name].Port))
		}
		from.Set("routes: [" + strings.Join(routes, ", ") + "]")
	}
	return c
}

// Isolate does something to each Link from or to a node.
func (c *Cluster) Isolate(n *Node, do func(*Link)) {
	for _, other := range c.Others(n) {
		do(n.Links[other.Name])
		do(other.Links[n.Name])
	}
}

// Others returns the nodes but one.
func (c *Cluster) Others(but *Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return n == but })
}

// Add adds a node, and does not start it.
func (c *Cluster) Add(name string) *Node {
	c.bed.t.Helper()
	n := c.newNode(name)
	c.bed.Must("cluster", "add", name+"="+n.Address, "--context", c.Context)
	return n
}

// Status asks the cluster how it stands, and does not mind if it has no leader.
func (c *Cluster) Status() ClusterStatus {
	c.bed.t.Helper()
	return Decode[ClusterStatus](c.bed, c.bed.Run("cluster", "status", "--json", "--context", c.Context))
}

// Leader waits until there is one.
func (c *Cluster) Leader() *Node {
	c.bed.t.Helper()
	i := -1
	c.bed.Until("the cluster has a leader", func() bool {
		leader := c.Status().Leader
		i = slices.IndexFunc(c.Nodes, func(n *Node) bool { return n.Name == leader })
		return i >= 0
	})
	return c.Nodes[i]
}

// FailOver kills the leader, and brings it back as a follower.
func (c *Cluster) FailOver() {
	leader := c.Leader()
	leader.Kill()
	leader.Start()
	c.UntilWhole()
}

// UntilWhole waits until there is a leader, and every member answers and has a vote.
func (c *Cluster) UntilWhole() {
	c.bed.t.Helper()
	c.bed.Until("every node is a leader or a follower", func() bool {
		status := c.Status()
		return status.Leader != "" && !slices.ContainsFunc(status.Nodes, func(n NodeStatus) bool { return !n.Reachable || n.Role == "joining" })
	})
}

// File is the node's node.yaml.
func (n *Node) File() string { return n.cluster.Dir + "/" + n.Name + "/node.yaml" }

// Data is the node's directory.
func (n *Node) Data() string {
	return n.cluster.Dir + "/" + n.Name + "/data"
}

// Set adds a line to the node's file.
func (n *Node) Set(line string) {
	n.cluster.bed.Write(n.File(), n.cluster.bed.Read(n.File())+line+"\n")
}

// Start starts the node, and waits until it listens.
func (n *Node) Start() {
	n.cluster.bed.t.Helper()
	n.Process = n.cluster.bed.Start("server", "--config", n.File())
	n.UntilPrinted("msg=serving")
}

// Stop ends the node with SIGTERM, which it must take well.
func (n *Node) Stop() {
	n.cluster.bed.t.Helper()
	n.Signal(syscall.SIGTERM)
	n.Succeed()
}

// Wipe kills the node, and removes its data.
func (n *Node) Wipe() {
	n.cluster.bed.t.Helper()
	n.Kill()
	n.cluster.bed.Shell(n.Data(), "find . -mindepth 1 -delete") // The directory itself may be a link to a Disk.
}

// SlowContext writes a context that reaches each node through a slow Link, and returns its path.
func (c *Cluster) SlowContext(speed Speed) string {
	context := c.bed.Read(c.Context)
	for _, n := range c.Nodes {
		link := c.bed.link(n.Address)
		link.Slow(speed)
		context = strings.ReplaceAll(context, n.Address, fmt.Sprint("127.0.0.1:", link.Port))
	}
	return c.bed.Write(c.Dir+"/slow.yaml", context)
}

// Context writes a context that names this node alone, and returns its path.
func (n *Node) Context() string {
	b := n.cluster.bed
	_, keys, _ := strings.Cut(b.Read(n.cluster.Context), "\nauthority:")
	return b.Write(n.cluster.Dir+"/only-"+n.Name+".yaml", fmt.Sprintf("nodes: [%s=%s]\nauthority:%s", n.Name, n.Address, keys))
}
