package store

import (
	"slices"
	"time"

	"agentsctl/cluster"
	"agentsctl/domain/container"
	"agentsctl/domain/issue"
)

// recordsInBatch keeps an entry of the log small, however many issues change at once.
const recordsInBatch = 100

type storedIssue struct{ stored }

func (i storedIssue) Pinned() issue.Text {
	text, _ := Pinned.Get(i.tx, i.id)
	return text
}

func (i storedIssue) Day(project, date string) issue.Day {
	day, _ := Days.Get(i.tx, ID(project, date))
	return day
}

// OfProject is the prefix of a project's keys or, given none, of all.
func OfProject(name string) string {
	if name == "" {
		return ""
	}
	return name + "-"
}

// LoadIssue is Load for an issue.
func (s Store) LoadIssue(tx *cluster.Tx, key string) *issue.Machine {
	i, _ := Issues.Get(tx, key)
	return issue.NewMachine(i, currentRun(tx, i.Terminal, key), storedIssue{stored{s, tx, key}}, time.Now().UTC())
}

// putIssue writes the records that only an issue has.
func (s Store) putIssue(tx *cluster.Tx, m *issue.Machine) {
	i, changes := m.Issue, m.Changes
	if before, _ := Issues.Get(tx, i.Key); m.Run == nil || before.Terminal != i.Terminal {
		Runs.Delete(tx, ID(before.Terminal, i.Key))
	}
	s.putIssueRecord(tx, i.Key, i)
	if changes.Command == nil && i.Turn == nil {
		Commands.Delete(tx, i.Key)
	}
	if m.UsesContainers() {
		useContainer(tx, m.Run, i.Workspace().Dir, "")
	} else {
		releaseContainers(tx, i.Key)
	}
	if digest, live := m.Digest(); live {
		LiveIssues.Put(tx, i.Key, digest)
	} else {
		LiveIssues.Delete(tx, i.Key)
	}
	if changes.Pinned != nil {
		Pinned.Put(tx, i.Key, *changes.Pinned)
	}
	for _, terminal := range changes.Vouched.Terminals {
		liftAuthHold(tx, terminal, changes.Vouched.Agent)
	}
	if limited := changes.Unlimited; limited != nil {
		Holds.Delete(tx, ID(limited.Terminal, limited.Agent))
	}
	if day := changes.Day; day != nil {
		Days.Put(tx, ID(i.Project, day.Date), *day)
	}
	if changes.Freed != "" {
		freeWorkspace(tx, i.Key, changes.Freed)
	}
	if changes.Erased {
		Pinned.Delete(tx, i.Key)
	}
}

func freeWorkspace(tx *cluster.Tx, key, workspace string) {
	for id, record := range Checkpoints.Scan(tx, Under(key)) {
		if record.Workspace == workspace {
			Checkpoints.Delete(tx, id)
		}
	}
	if _, has := Resources.Get(tx, container.Own.Resource(workspace)); has {
		changeRecord(tx, container.Own.Resource(workspace), (*container.Machine).Drop)
	}
}

// ChangeIssue is Change for an issue. Its transition is also called for one that is not known yet.
func (s Store) ChangeIssue(tx *cluster.Tx, key string, transition func(*issue.Machine)) error {
	return s.Guard(tx, key, func() {
		m := s.LoadIssue(tx, key)
		transition(m)
		s.Save(tx, m)
	})
}

// ChangeIssues commits a transition of each of some issues, in their order. Like any, it may be called again.
func (s Store) ChangeIssues(keys []string, transition func(key string, m *issue.Machine)) error {
	for batch := range slices.Chunk(keys, recordsInBatch) {
		if err := s.Update(func(tx *cluster.Tx) error {
			for _, key := range batch {
				_ = s.ChangeIssue(tx, key, func(m *issue.Machine) { transition(key, m) }) // One that panics is parked, and holds up no other.
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// LiveKeys returns the keys of those live issues of a project or, given none, of all, that keep says to.
func (s Store) LiveKeys(project string, keep func(issue.Digest) bool) (keys []string, err error) {
	err = s.View(func(tx *cluster.Tx) error {
		for key, digest := range LiveIssues.Scan(tx, OfProject(project)) {
			if keep == nil || keep(digest) {
				keys = append(keys, key)
			}
		}
		return nil
	})
	return keys, err
}

// ChangeLiveIssues is ChangeIssues for the live issues of a project or, given none, of all.
func (s Store) ChangeLiveIssues(project string, transition func(*issue.Machine)) error {
	keys, err := s.LiveKeys(project, nil)
	if err != nil {
		return err
	}
	return s.ChangeIssues(keys, func(_ string, m *issue.Machine) { transition(m) })
}
