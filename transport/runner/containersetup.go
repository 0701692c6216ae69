package runner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/container"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
	"agentsctl/transport/checkpoint"
	"agentsctl/transport/runner/devcontainer"
	"agentsctl/transport/runner/disk"
)

// A devcontainer's setup can run commands on the host, and an agent can edit the folder's. So a start is held to the setup in one
// of these files, whatever the folder has by then.
const (
	// foundSuffix is for the setup that the first agent found. Without that file, no agent has run in the folder on this terminal.
	foundSuffix = ".found"
	// acceptedSuffix is for the one that starts have settled on, or that a person has accepted.
	acceptedSuffix = ".setup"
)

// setupFile returns one of a folder's files. A sandbox's go with the sandbox.
func (s *Service) setupFile(resource, folder, suffix string) string {
	if s.root.isSandbox(folder) {
		return filepath.Join(s.locate(work.Workspace{Name: filepath.Base(folder)}).Scratch(), "devcontainer"+suffix)
	}
	return s.root.containerFile(resource, suffix)
}

// readSetup reports false if there is no such file.
func readSetup(file string) (setup devcontainer.Setup, exists bool, err error) {
	data, err := os.ReadFile(file)
	if errors.Is(err, os.ErrNotExist) {
		return setup, false, nil
	}
	if err == nil && len(data) > 0 {
		err = json.Unmarshal(data, &setup)
	}
	return setup, true, err
}

func (s *Service) writeSetup(file string, setup devcontainer.Setup) error {
	data, err := json.Marshal(setup)
	if err != nil {
		return err
	}
	if err := disk.MakeDir(filepath.Dir(file)); err != nil {
		return err
	}
	return s.root.withReserve(func() error { return disk.Replace(file, data) })
}

// keepSetup notes a folder's setup before the first agent or confined command runs there. It serves where there is no first
// checkpoint. Until then only a person can have edited the folder.
func (s *Service) keepSetup(launch Launch) error {
	folder, resource := s.workDir(launch), launch.Run.Container.Resource
	if launch.Command.Kind == run.Shell && !launch.Command.Permissions.Confined() {
		return nil
	}
	if named := resource != "" && !strings.HasPrefix(resource, container.SandboxPrefix); named || !s.root.isSandbox(folder) {
		record, err := s.root.readContainer(resource)
		if err != nil || record.Folder == "" {
			return err
		}
		folder = record.Folder
	}
	file := s.setupFile(resource, folder, foundSuffix)
	if _, err := os.Lstat(file); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	setup := devcontainer.ReadSetup(devcontainer.Folder(folder))
	if len(setup.Files) > 0 {
		return s.writeSetup(file, setup)
	}
	// Most folders have no devcontainer. An empty file says so, and costs the launch no sync.
	if err := os.WriteFile(file, nil, 0o600); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil // The sandbox was never made, which the run reports.
}

// acceptedFor returns the setup that a start is held to, if it is held to one. now is the folder's.
func (s *Service) acceptedFor(start StartContainer, folder string, now devcontainer.Setup) (setup devcontainer.Setup, held bool, err error) {
	file := s.setupFile(start.Resource, folder, acceptedSuffix)
	if start.Accept {
		return now, true, s.writeSetup(file, now)
	}
	found, agentRan, err := readSetup(s.setupFile(start.Resource, folder, foundSuffix))
	if err != nil {
		return setup, false, err
	}
	if !agentRan && start.First.Untouched { // Only a person can have edited it, as to correct a start that failed.
		return now, true, s.writeSetup(file, now)
	}
	setup, held, err = readSetup(file)
	if held || err != nil {
		return setup, held, err
	}
	if !start.First.Needed {
		return found, agentRan, nil
	}
	setup, err = s.setupOfCheckpoint(start.First)
	if err != nil {
		return setup, false, fmt.Errorf("the terminal cannot read that from the first checkpoint, as when a workspace was made from a mirror: %w", err)
	}
	return setup, true, s.writeSetup(file, setup)
}

func (s *Service) setupOfCheckpoint(first container.First) (setup devcontainer.Setup, err error) {
	w := s.locate(work.Workspace{Name: first.Workspace})
	aliases, err := w.Aliases()
	if err != nil {
		return setup, err
	}
	err = w.Reading(func() error {
		tree, err := w.Open(aliases.Of(first.Tree))
		if err != nil {
			return err
		}
		setup = devcontainer.ReadSetup(treeFiles{tree})
		return nil
	})
	return setup, err
}

type treeFiles struct{ *checkpoint.Tree }

func (t treeFiles) Names(dir string) (names []string, err error) {
	entries, err := t.List(dir)
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	return names, err
}

// holdToSetup has up start from the accepted setup. It returns the paths whose changes that ignores.
func (s *Service) holdToSetup(start StartContainer, up *devcontainer.Up) (ignored []string, err error) {
	refuse := func(cause error) error {
		return fmt.Errorf("it starts only from a configuration that is known to be yours, and %w.\n%s", cause, container.HowToAccept(start.Resource))
	}
	folder, file := devcontainer.Folder(up.Folder), s.setupFile(start.Resource, up.Folder, acceptedSuffix)
	now := devcontainer.ReadSetup(folder)
	accepted, held, err := s.acceptedFor(start, up.Folder, now)
	if err != nil {
		return nil, refuse(err)
	}
	if !held {
		return nil, nil
	}
	if err := accepted.CheckLinks(up.Folder); err != nil {
		return nil, refuse(err)
	}
	ignored = accepted.ChangesIn(now)
	switch {
	case len(ignored) == 0:
		up.Initialized = func() error {
			accepted.NoteGenerated(now, devcontainer.ReadSetup(folder))
			return s.writeSetup(file, accepted)
		}
	case len(accepted.Files) == 0:
		return nil, refuse(errors.New("the folder had none before its steps began"))
	default:
		up.Instead = &accepted
	}
	return ignored, nil
}
