package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/hashicorp/raft"

	"agentsctl/domain/fault"
	"agentsctl/domain/identity"
)

// PeerPrefix begins the paths that nodes call on one another.
const PeerPrefix = "/node/"

// peerTimeout is how long a node has to answer another. It is short, because answering needs no disk write.
const peerTimeout = time.Second

// Report is what a node says of itself.
type Report struct {
	identity.Member
	// Error says why the node did not answer. The fields that the node fills in are then empty.
	Error string `json:"-"`
	// Voter comes from the asking node's raft configuration, not from the node that answers.
	Voter bool `json:"-"`
	// Behind counts the entries that the asking node knew to be committed, and that the node has not applied.
	Behind uint64 `json:"-"`

	// Started says that the node runs raft. Fresh says that the node knows that it has never seen an election, so Fresh is
	// false until the node has opened its data.
	Started bool `json:"started"`
	Fresh   bool `json:"fresh"`
	// Lineage changes with each recovery. Nodes with different lineages refuse each other's raft connections.
	Lineage string          `json:"lineage"`
	Term    uint64          `json:"term"`
	Applied uint64          `json:"applied"`
	Leader  identity.Member `json:"leader"`
	// Stored is the last entry that the node has ever applied. Applied counts from 0 after a start, until the node hears of a commit.
	Stored uint64 `json:"stored,omitempty"`
	// Format is the latest store format that the node can read.
	Format      int    `json:"format"`
	Certificate string `json:"certificate"`
	// Unreadable has an error message for each file that the node was asked about and cannot read.
	Unreadable []string `json:"unreadable"`
	Room       Room     `json:"room,omitempty"`
	// Troubles is what Node.Troubles returns.
	Troubles []string `json:"troubles,omitempty"`
}

// Ready reports whether a node could lead.
func (r Report) Ready() bool {
	return r.Error == "" && r.Started && r.Room == Enough && r.Behind <= MostBehind
}

type question struct {
	Files []string `json:"files"`
	// Commit is the asking node's commit index, in its Lineage.
	Commit  uint64 `json:"commit,omitempty"`
	Lineage string `json:"lineage,omitempty"`
}

// Unreadable returns a message for each of the files that this process cannot read. A name that starts with `$` stands for an
// environment variable, which must be set.
func Unreadable(files []string) (problems []string) {
	for _, name := range files {
		if variable, ok := strings.CutPrefix(name, "$"); ok {
			if os.Getenv(variable) == "" {
				problems = append(problems, name+": it is not set")
			}
			continue
		}
		if rest, inHome := strings.CutPrefix(name, "~/"); inHome {
			name = os.Getenv("HOME") + "/" + rest
		}
		file, err := os.Open(name)
		if err != nil {
			problems = append(problems, strings.TrimPrefix(err.Error(), "open "))
			continue
		}
		_ = file.Close()
	}
	return problems
}

func (w *Network) report(asked question) Report {
	proof := w.proof.Load()
	r := Report{
		Member: identity.Member{Name: proof.Name}, Fresh: w.blank.Load(), Format: LatestFormat, Unreadable: Unreadable(asked.Files),
		Certificate: identity.EncodeCertificate(proof.Pair.Leaf),
	}
	if n := w.node.Load(); n != nil {
		r.Started, r.Fresh, r.Lineage, r.Format = true, n.raft.LastIndex() <= 1 && n.raft.CurrentTerm() <= 1, n.lineage, n.fsm.latest()
		r.Term, r.Applied, r.Leader = n.raft.CurrentTerm(), n.raft.AppliedIndex(), n.KnownLeader()
		r.Stored = n.fsm.mark.lastApplied()
		r.Room, r.Troubles = n.disk.room(), n.Troubles()
		if asked.Lineage == n.lineage && asked.Commit > n.leadersCommit.Load() {
			n.leadersCommit.Store(asked.Commit)
		}
	}
	return r
}

// ServeHTTP answers the calls under PeerPrefix.
func (w *Network) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	caller, node := identity.HolderOf(r.TLS.PeerCertificates[0]), w.node.Load()
	var reply json.RawMessage
	err := node.AdmitPeer(caller)
	switch call := strings.TrimPrefix(r.URL.Path, PeerPrefix); {
	case err != nil:
	case call == "report":
		var asked question
		if err = json.NewDecoder(http.MaxBytesReader(out, r.Body, 1<<20)).Decode(&asked); err == nil {
			reply, err = json.Marshal(w.report(asked))
		}
	case call == "join" && node != nil:
		var welcome welcome
		if welcome, err = node.welcome(caller.Name); err == nil {
			reply, err = json.Marshal(welcome)
		}
	default:
		err = fault.New(fault.NotFound, "this node does not answer %s", r.URL.Path)
	}
	if err != nil {
		out.WriteHeader(http.StatusForbidden)
		reply, _ = json.Marshal(fault.From(err))
	}
	_, _ = out.Write(reply)
}

func ask[Reply any](ctx context.Context, w *Network, peer identity.Member, call string, asked question) (reply Reply, err error) {
	body, _ := json.Marshal(asked) // Strings always encode.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+peer.Name+PeerPrefix+call, bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	response, err := w.To(peer).RoundTrip(request)
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("no answer")
	}
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return reply, json.NewDecoder(response.Body).Decode(&reply)
	}
	refusal := fault.New(fault.Failed, "it answered %s", response.Status)
	_ = json.NewDecoder(response.Body).Decode(refusal)
	return reply, refusal
}

func (w *Network) reportOf(ctx context.Context, peer identity.Member, asked question) Report {
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	var r Report
	var err error
	if peer.Name == w.Self().Name {
		r = w.report(asked)
	} else if r, err = ask[Report](ctx, w, peer, "report", asked); err != nil {
		r = Report{Error: err.Error()}
	}
	r.Member = peer
	return r
}

func (w *Network) poll(ctx context.Context, peers []identity.Member, asked question) []Report {
	reports := make([]Report, len(peers))
	var all sync.WaitGroup
	for i, peer := range peers {
		all.Go(func() { reports[i] = w.reportOf(ctx, peer, asked) })
	}
	all.Wait()
	return reports
}

// Poll asks each member for its Report, which includes whether it can read the given files.
func (n *Node) Poll(ctx context.Context, files []string) []Report {
	if n.network == nil {
		self := identity.Member{Name: n.self.Name}
		return []Report{{
			Member: self, Voter: true, Started: true, Leader: self, Format: LatestFormat, Applied: n.raft.AppliedIndex(),
			Unreadable: Unreadable(files), Room: n.disk.room(), Troubles: n.Troubles(),
		}}
	}
	servers := n.servers()
	peers := make([]identity.Member, len(servers))
	for i, server := range servers {
		peers[i] = memberAt(server.Address)
	}
	asked := question{Files: files, Commit: n.raft.CommitIndex(), Lineage: n.lineage}
	reports := n.network.poll(ctx, peers, asked)
	for i := range reports {
		r := &reports[i]
		r.Voter = servers[i].Suffrage == raft.Voter
		r.Behind = max(asked.Commit, r.Applied) - r.Applied
		if r.Started && r.Lineage != n.lineage {
			r.Error = "its data is from before the last recovery; stop it, empty its data directory, and start it again"
		}
	}
	return reports
}

// Confirm returns nil only if no later leader had been elected when it was called, so that a read which follows is current.
//
// Raft's VerifyLeader is not enough, because it also counts answers to heartbeats that were sent before the call. A leader that
// was frozen while such answers were on their way would pass.
func (l *Leader) Confirm(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	voters, answers := 0, make(chan bool, identity.MaxNodes)
	for _, server := range l.servers() {
		if server.Suffrage != raft.Voter {
			continue
		}
		voters++
		if string(server.ID) == l.self.Name {
			answers <- l.raft.CurrentTerm() == l.Epoch.Term
			continue
		}
		go func() {
			r := l.network.reportOf(ctx, memberAt(server.Address), question{})
			answers <- r.Term == l.Epoch.Term && r.Lineage == l.lineage
		}()
	}
	for agreed, left := 0, voters; left > 0; left-- {
		if <-answers {
			agreed++
			if agreed > voters/2 {
				return nil
			}
		}
	}
	return fmt.Errorf("%w: most nodes do not answer it", ErrNotLeader)
}
