package runner

import (
	"errors"
	"fmt"
	"net/url"
	"os"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/fault"
	"agentsctl/transport/runner/devcontainer"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/process"
)

// The suffixes of a resource's files in containersDir.
const (
	recordSuffix = ".json"
	lockSuffix   = ".lock"
	upLogSuffix  = ".log"
)

// containerRecord is what a terminal knows of a resource. It may hold secrets.
type containerRecord struct {
	// Intent is the intent of the last start or stop. A restored store has a new Generation, in which intents
	// count from the beginning.
	Generation uint64 `json:"generation"`
	Intent     uint64 `json:"intent"`
	// Answered is set if this intent was a start that has finished. Its result is Failure or, if that is nil, Container.
	Answered bool         `json:"answered,omitempty"`
	Failure  *fault.Error `json:"failure,omitempty"`
	// Stopped says that Container has since been told to stop, and has lost its environment.
	Stopped bool `json:"stopped,omitempty"`
	// Unsound is set from the beginning of an `up` until an `up` succeeds. The CLI would treat a container
	// whose set-up was interrupted as finished.
	Unsound bool `json:"unsound,omitempty"`
	// Up is the CLI's process, which outlives a starter that is killed.
	Up process.Identity `json:"up,omitzero"`
	// Ledger is nil until this container is started or stopped by a release that labels its containers.
	Ledger *devcontainer.Ledger `json:"ledger,omitempty"`
	// Folder is the devcontainer's resolved location.
	Folder    string                 `json:"folder,omitempty"`
	Container devcontainer.Container `json:"container,omitzero"`
}

func (r *root) containerFile(resource, suffix string) string {
	return r.path(containersDir, url.PathEscape(resource)+suffix)
}

// readContainer needs no lock. A resource that was never started has an empty record.
func (r *root) readContainer(resource string) (containerRecord, error) {
	var record containerRecord
	data, err := os.ReadFile(r.containerFile(resource, recordSuffix))
	if errors.Is(err, os.ErrNotExist) {
		return record, nil
	}
	if err == nil && json.Unmarshal(data, &record) != nil {
		return containerRecord{Unsound: true}, nil //nolint:nilerr // A damaged record is ignored, since the label still finds the container.
	}
	return record, err
}

func (r *root) writeContainer(resource string, record *containerRecord) error {
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return r.withReserve(func() error { return disk.Replace(r.containerFile(resource, recordSuffix), data) })
}

// openLedger gives a record a ledger if it has none. The new ledger notes any container from a release that kept no ledger.
func (r *root) openLedger(resource string, record *containerRecord) {
	if record.Ledger != nil {
		return
	}
	record.Ledger = &devcontainer.Ledger{}
	// The lock is made at the resource's first use, and never written.
	if lock, err := os.Stat(r.containerFile(resource, lockSuffix)); err == nil && (record.Folder != "" || record.Unsound) {
		record.Ledger.Earlier = &devcontainer.Earlier{ID: record.Container.ID, Since: lock.ModTime()}
	}
}

// claim returns the Claim that identifies a devcontainer's containers. folder is its resolved location.
func (r *root) claim(named Container, record *containerRecord, folder string) devcontainer.Claim {
	owner := devcontainer.NewOwner(devcontainer.Resolve(r.Root), folder)
	return devcontainer.Claim{Folder: folder, Owner: owner, Private: named.Sandbox && r.isSandbox(folder), Scratch: r.path(containersDir), Ledger: record.Ledger}
}

// changeContainer locks the resource, advances its record to the named intent, and calls change. It fails instead if the intent
// is older than the record's. change must write the record.
func (r *root) changeContainer(named Container, change func(*containerRecord) error) error {
	if err := r.authorize(); err != nil {
		return err
	}
	if err := disk.MakeDir(r.path(containersDir)); err != nil {
		return err
	}
	lock, err := disk.Lock(r.containerFile(named.Resource, lockSuffix))
	if err != nil {
		return err
	}
	defer lock.Close()
	// Check again, since the wait for the lock may have lasted as long as an image build.
	if err := r.authorize(); err != nil {
		return err
	}
	record, err := r.readContainer(named.Resource)
	switch {
	case err != nil:
		return err
	case record.Generation != r.Epoch.Generation || record.Intent < named.Intent:
		record.Generation = r.Epoch.Generation
		record.Intent = named.Intent
		record.Answered = false
		record.Failure = nil
	case record.Intent > named.Intent:
		return fmt.Errorf("the terminal has seen a later start or stop of %s than this one, so nothing was changed", named.Resource)
	}
	r.openLedger(named.Resource, &record)
	return change(&record)
}
