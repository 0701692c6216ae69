package runner

import (
	"cmp"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/run"
	"agentsctl/domain/work"
	"agentsctl/transport/runner/rundir"
)

// marker is the content of a run's marker file.
type marker struct {
	run.Run
	Bookkeeping json.RawMessage `json:"bookkeeping,omitempty"`
}

// runDirName matches an owner, a run's number, and the suffix of a later try.
var runDirName = regexp.MustCompile(`^(.+)-(\d+)(-r\d+)?$`)

// Inventory implements Client.Inventory.
func (s *Service) Inventory(workspaces map[string]int, reply *Reply[Findings]) error {
	findings := Findings{Owners: map[string]Remains{}}
	if err := s.root.authorize(); err != nil {
		return reply.set(findings, err)
	}
	known := map[string]int{}
	for workspace, last := range workspaces {
		owner, _, _ := strings.Cut(workspace, ".")
		known[owner] = last
	}
	dirs, err := os.ReadDir(s.root.path(runsDir))
	unknown, newest, stopped := map[string]Launched{}, map[string]int{}, map[string]bool{}
	for _, entry := range dirs {
		parts := runDirName.FindStringSubmatch(entry.Name())
		if parts == nil {
			continue
		}
		owner, dir := parts[1], s.root.runDir(entry.Name())
		last, ours := known[owner]
		number, _ := strconv.Atoi(parts[2])
		if number >= max(last, newest[owner]) {
			newest[owner], stopped[owner] = number, number == newest[owner] && stopped[owner] || dir.StopRequested()
		}
		if number <= last {
			continue
		}
		// Skip a directory with no readable marker. The launch that later finds that directory adopts or skips it.
		if found, readable := launchIn(dir); readable && ours {
			findings.Launches = append(findings.Launches, found)
		} else if readable && number > unknown[owner].Run.Number {
			unknown[owner] = found
		}
	}
	slices.SortFunc(findings.Launches, func(a, b Launched) int { return cmp.Compare(a.Run.Number, b.Run.Number) })
	findings.UnknownRuns = slices.Collect(maps.Values(unknown))
	for workspace := range workspaces {
		owner, _, _ := strings.Cut(workspace, ".")
		p, _ := readProgress(s.locate(work.Workspace{Name: workspace}).Scratch()) // With no sandbox, nothing was changed.
		forwarding, readErr := os.ReadFile(s.tombstone(workspace))
		remains := Remains{Intent: p.intent, Requested: p.requested, Stopped: stopped[owner], Deleted: readErr == nil && len(forwarding) == 0, Forwarding: forwarding}
		remains.PausedAt, remains.CancelledAt = s.root.interventionsOf(owner)
		findings.Owners[owner] = remains
	}
	return reply.set(findings, err)
}

func launchIn(dir rundir.Dir) (found Launched, readable bool) {
	var m marker
	text, _ := os.ReadFile(dir.Path(rundir.MarkerFile))
	status, err := dir.Probe()
	if err != nil || json.Unmarshal(text, &m) != nil {
		return found, false
	}
	return Launched{Run: m.Run, Bookkeeping: m.Bookkeeping, Alive: status.State == run.Alive}, true
}
